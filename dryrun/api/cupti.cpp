// Enough of CUPTI for torch.profiler to run. It is never handed a record.
#include "dryrun/api/status.h"
#include "dryrun/model/notes.h"

using namespace pinscope::dryrun;

constexpr unsigned kCuptiVersion = 130000;

extern "C" int cuptiActivityEnable() {
  note_allowance("torch.profiler sees no GPU activity in a dry run.");
  return 0;
}

// Even these two must not reach the real library, which starts itself first and, in CUDA 13.2,
// recurses without end when that fails.
extern "C" int cuptiGetVersion(unsigned* version) { return answer<int>(version, kCuptiVersion); }

extern "C" int cuptiGetResultString(int result, const char** text) {
  return answer<int>(text, result == 0 ? "CUPTI_SUCCESS" : "CUPTI_ERROR_NOT_SUPPORTED");
}

PINSCOPE_MAKES_HANDLE(cuptiSubscribe)
PINSCOPE_NO_EFFECT(cuptiActivityDisable)
PINSCOPE_NO_EFFECT(cuptiActivityEnableCudaEventDeviceTimestamps)
PINSCOPE_NO_EFFECT(cuptiActivityEnableDriverApi)
PINSCOPE_NO_EFFECT(cuptiActivityEnableRuntimeApi)
PINSCOPE_NO_EFFECT(cuptiActivityFlushAll)
PINSCOPE_NO_EFFECT(cuptiActivityPopExternalCorrelationId)
PINSCOPE_NO_EFFECT(cuptiActivityPushExternalCorrelationId)
PINSCOPE_NO_EFFECT(cuptiActivityRegisterCallbacks)
PINSCOPE_NO_EFFECT(cuptiActivityRegisterTimestampCallback)
PINSCOPE_NO_EFFECT(cuptiActivitySetAttribute)
PINSCOPE_NO_EFFECT(cuptiEnableCallback)
PINSCOPE_NO_EFFECT(cuptiEnableDomain)
PINSCOPE_NO_EFFECT(cuptiFinalize)
PINSCOPE_NO_EFFECT(cuptiUnsubscribe)
