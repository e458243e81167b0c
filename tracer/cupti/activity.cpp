// When the GPU ran kernels and copies. CUPTI fills buffers, and hands them over on its own thread.

#include <sys/mman.h>

#include <cstddef>

#include "tracer/core/recording.h"
#include "tracer/cupti/library.h"

namespace pinscope::tracer {
namespace {

using format::GpuInterval;
using format::GpuWork;

// Small, as a job that is killed loses what is in an unfinished one.
constexpr std::size_t kBufferBytes = 1 << 20;

constexpr std::array kKinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                               CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

// Records grow at their ends. The oldest structs are read, which are those of CUDA 12.0.
template <class Old, class New>
constexpr bool kStartsAlike =
    offsetof(Old, start) == offsetof(New, start) && offsetof(Old, end) == offsetof(New, end) &&
    offsetof(Old, deviceId) == offsetof(New, deviceId);
static_assert(kStartsAlike<CUpti_ActivityKernel9, CUpti_ActivityKernel11>);
static_assert(kStartsAlike<CUpti_ActivityMemcpy5, CUpti_ActivityMemcpy6>);

Once g_reported_loss;

template <class Activity>
std::optional<GpuInterval> interval_of(const CUpti_Activity& any, GpuWork work) {
  const auto& activity = reinterpret_cast<const Activity&>(any);
  // Work that had not finished at a forced flush has no times.
  if (activity.start == 0 || activity.end < activity.start) return {};
  GpuInterval interval = {work, activity.deviceId, activity.start, activity.end - activity.start};
  if constexpr (requires { activity.bytes; }) interval.bytes = activity.bytes;
  return interval;
}

GpuWork work_of(const CUpti_ActivityMemcpy5& copy) {
  const auto has_end_in = [&](CUpti_ActivityMemoryKind kind) {
    return copy.srcKind == kind || copy.dstKind == kind;
  };
  return has_end_in(CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE) ? GpuWork::pageable_copy
         : has_end_in(CUPTI_ACTIVITY_MEMORY_KIND_PINNED) ? GpuWork::pinned_copy
                                                         : GpuWork::device_copy;
}

std::optional<GpuInterval> read_activity(const CUpti_Activity& any) {
  switch (any.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return interval_of<CUpti_ActivityKernel9>(any, GpuWork::kernel);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return interval_of<CUpti_ActivityMemset4>(any, GpuWork::kernel);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return interval_of<CUpti_ActivityMemcpy5>(
          any, work_of(reinterpret_cast<const CUpti_ActivityMemcpy5&>(any)));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return interval_of<CUpti_ActivityMemcpyPtoP4>(any, GpuWork::device_copy);
    default:
      return {};
  }
}

void give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
  void* pages =
      mmap(nullptr, kBufferBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *buffer = pages != MAP_FAILED ? static_cast<std::uint8_t*>(pages) : nullptr;
  *bytes = *buffer != nullptr ? kBufferBytes : 0;
  *most_records = 0;
}

void take_buffer(CUcontext context, u32 stream, std::uint8_t* buffer, std::size_t /*bytes*/,
                 std::size_t filled) {
  if (Recording recording{}) {
    u64 cupti_now = 0;
    bool is_whole = g_cupti.cuptiGetTimestamp(&cupti_now) == CUPTI_SUCCESS;
    const u64 to_monotonic = format::monotonic_us() * 1000 - cupti_now;
    CUpti_Activity* activity = nullptr;
    while (is_whole && filled != 0 &&
           g_cupti.cuptiActivityGetNextRecord(buffer, filled, &activity) == CUPTI_SUCCESS) {
      if (std::optional<GpuInterval> interval = read_activity(*activity)) {
        interval->begin_ns += to_monotonic;
        recording.write(*interval);
      }
    }
    std::size_t dropped = 0;
    g_cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    is_whole = is_whole && dropped == 0;
    if (!is_whole && g_reported_loss.first_time())
      recording.write_blind("gpu_idle_time", "CUPTI dropped some of its records");
  }
  if (buffer != nullptr) munmap(buffer, kBufferBytes);
}

}  // namespace

CUptiResult start_activity() {
  CUptiResult result = g_cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
  if (result != CUPTI_SUCCESS) return result;
  for (const CUpti_ActivityKind kind : kKinds) {
    if (result == CUPTI_SUCCESS) result = g_cupti.cuptiActivityEnable(kind);
  }
  if (result != CUPTI_SUCCESS) stop_activity();
  return result;
}

void flush_activity() { g_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

// The flush takes back every buffer, so that the next client is not handed one of the tracer's.
void stop_activity() {
  for (const CUpti_ActivityKind kind : kKinds) g_cupti.cuptiActivityDisable(kind);
  flush_activity();
}

}  // namespace pinscope::tracer
