// Enough of CUPTI for torch.profiler to run, and for a client to hear of new contexts. There is
// no activity to record.
#include <atomic>

#include "dryrun/api/status.h"
#include "dryrun/model/contexts.h"
#include "dryrun/model/notes.h"

using namespace pinscope::dryrun;

namespace {

constexpr unsigned kCuptiVersion = 130000;
constexpr int kResourceDomain = 3;
constexpr int kContextCreated = 1;

// CUpti_ResourceData. As in the driver's calls, a context is its device plus one.
struct Resource {
  Address context;
  void* stream = nullptr;
  void* descriptor = nullptr;
};

using Callback = void (*)(void*, int, int, const Resource*);
std::atomic<Callback> callback = nullptr;
std::atomic<void*> callback_argument = nullptr;

void announce_context(int device) {
  const Resource resource = {static_cast<Address>(device) + 1};
  if (const Callback tell = callback)
    tell(callback_argument, kResourceDomain, kContextCreated, &resource);
}

}  // namespace

extern "C" int cuptiSubscribe(void** subscriber, Callback function, void* argument) {
  callback_argument = argument;
  callback = function;
  return answer<int>(subscriber, new_handle());
}

extern "C" int cuptiUnsubscribe() {
  observe_contexts(nullptr);
  return 0;
}

extern "C" int cuptiEnableCallback(unsigned enable, void* /*subscriber*/, int domain, int id) {
  if (domain == kResourceDomain && id == kContextCreated)
    observe_contexts(enable != 0 ? announce_context : nullptr);
  return 0;
}

extern "C" int cuptiGetDeviceId(Address context, unsigned* device) {
  return answer<int>(device, context - 1);
}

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
PINSCOPE_NO_EFFECT(cuptiEnableDomain)
PINSCOPE_NO_EFFECT(cuptiFinalize)
