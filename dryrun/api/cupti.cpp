// Enough of CUPTI for torch.profiler to run. It is never handed a record.
#include "dryrun/api/status.h"
#include "dryrun/model/notes.h"

using namespace pinscope::dryrun;

extern "C" int cuptiActivityEnable() {
  note_allowance("torch.profiler sees no GPU activity in a dry run.");
  return 0;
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
