// The functions of CUPTI that the tracer calls, found at run time. It is built against the headers
// of one version, and uses only what is the same in CUDA 12 and 13.
#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

namespace pinscope::tracer {

// clang-format off
#define PINSCOPE_CUPTI_CALLBACK_FUNCTIONS(ROW) \
  ROW(cuptiGetVersion) ROW(cuptiGetResultString) ROW(cuptiSubscribe) ROW(cuptiUnsubscribe) \
  ROW(cuptiEnableCallback) ROW(cuptiGetDeviceId)
#define PINSCOPE_CUPTI_ACTIVITY_FUNCTIONS(ROW) \
  ROW(cuptiActivityRegisterCallbacks) ROW(cuptiActivityEnable) ROW(cuptiActivityDisable) \
  ROW(cuptiActivityFlushAll) ROW(cuptiActivityGetNextRecord) \
  ROW(cuptiActivityGetNumDroppedRecords) ROW(cuptiGetTimestamp)
// clang-format on

struct CuptiFunctions {
#define PINSCOPE_POINTER(name) decltype(&::name) name;
  PINSCOPE_CUPTI_CALLBACK_FUNCTIONS(PINSCOPE_POINTER)
  PINSCOPE_CUPTI_ACTIVITY_FUNCTIONS(PINSCOPE_POINTER)
#undef PINSCOPE_POINTER
};

extern constinit CuptiFunctions g_cupti;

// driver_calls.cpp
CUptiResult enable_driver_callbacks(CUpti_SubscriberHandle subscriber);
void on_driver_event(void* unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void* data);

// activity.cpp
CUptiResult start_activity();
void flush_activity();
void stop_activity();

}  // namespace pinscope::tracer
