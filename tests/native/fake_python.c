/* Preloaded, it makes a program look like Python 3.MINOR, with frames that are nonsense. */

/* NOLINTBEGIN: these names are Python's */
const unsigned long Py_Version = 0x03000000UL | MINOR << 16;
const void* PyType_Type[64];
const void* PyCode_Type[64] = {0, PyType_Type};
const void* PyUnicode_Type[64];

static const long kJunk[32] = {8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8};

const char* Py_GetVersion(void) { return "3"; }
const void* PyGILState_GetThisThreadState(void) { return kJunk; }
int PyCode_Addr2Line(void) { return 0; }
int _Py_IsFinalizing(void) { return 0; }
/* NOLINTEND */
