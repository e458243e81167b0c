"""The table of functions that pinscope.h declares, for the bootstrap and for `import pinscope`."""

import ctypes
from ctypes import PYFUNCTYPE, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p


class Api(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("step", PYFUNCTYPE(None)),
        ("begin", PYFUNCTYPE(None, c_int, c_char_p)),
        ("end", PYFUNCTYPE(None, c_int)),
        ("label", PYFUNCTYPE(None, c_void_p, c_int)),
        ("loader_open", PYFUNCTYPE(c_uint32, c_char_p, c_uint32, c_uint32, c_uint64, c_int)),
        ("loader_worker", PYFUNCTYPE(None, c_uint32, c_uint32, c_int)),
        ("loader_event", PYFUNCTYPE(None, c_uint32, c_int)),
        ("batch_event", PYFUNCTYPE(None, c_uint32, c_uint64, c_int, c_uint32)),
        ("shared_sent", PYFUNCTYPE(None, c_int)),
        ("shared_received", PYFUNCTYPE(None, c_int)),
    )


def load_api() -> Api | None:
    """None unless this process is traced."""
    get_api = getattr(ctypes.PyDLL(None), "pinscope_get_api", None)
    if get_api is None:
        return None
    get_api.restype = c_void_p
    address = get_api()
    return Api.from_address(address) if address else None
