// $MOCK_CUPTI_VERSION and $MOCK_CUPTI_DROPPED change its answers.

#include <cstdlib>
#include <cstring>

#include "driver.h"

using mock::driver;

namespace {

CUpti_BuffersCallbackRequestFunc g_request = nullptr;
CUpti_BuffersCallbackCompleteFunc g_complete = nullptr;

template <class Value>
CUptiResult answer(Value* out, const char* variable, Value otherwise) {
  const char* text = std::getenv(variable);
  *out = text != nullptr ? std::strtoul(text, nullptr, 10) : otherwise;
  return CUPTI_SUCCESS;
}

// Few enough that a job's records take several buffers.
constexpr std::size_t kRecordsInABuffer = 4;
constexpr std::size_t kRecordBytes = 512;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
CUptiResult cuptiGetVersion(uint32_t* version) {
  return answer<uint32_t>(version, "MOCK_CUPTI_VERSION", CUPTI_API_VERSION);
}

CUptiResult cuptiGetResultString(CUptiResult, const char** text) {
  *text = "CUPTI_ERROR_MOCK";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  if (driver().subscriber != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  driver().is_started = true;
  driver().subscriber = callback;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  driver().subscriber = nullptr;
  driver().callbacks.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  driver().callbacks.insert({domain, id});
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext, uint32_t* device) {
  *device = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  *time = mock::timestamp();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  g_request = request;
  g_complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  driver().kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  driver().kinds.erase(kind);
  return CUPTI_SUCCESS;
}

// The latest work comes first, as CUPTI promises no order.
CUptiResult cuptiActivityFlushAll(uint32_t) {
  auto& work = driver().finished_work;
  while (!work.empty()) {
    uint8_t* buffer = nullptr;
    size_t size = 0;
    size_t most_records = 0;
    size_t filled = 0;
    g_request(&buffer, &size, &most_records);
    for (; !work.empty() && filled < kRecordsInABuffer * kRecordBytes; filled += kRecordBytes) {
      std::memcpy(buffer + filled, work.back().data(), work.back().size());
      work.pop_back();
    }
    g_complete(nullptr, 0, buffer, size, filled);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t filled, CUpti_Activity** record) {
  uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + kRecordBytes;
  if (next >= buffer + filled) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  return answer<size_t>(dropped, "MOCK_CUPTI_DROPPED", 0);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
