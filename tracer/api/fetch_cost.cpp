#include "tracer/api/fetch_cost.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

namespace pinscope::tracer {
namespace {

// Reading the clocks takes some 20 microseconds, which only a slow fetch can afford.
constexpr u64 kSlowFetchUs = 4000;

struct Fetch {
  u64 began_us = 0;
  u64 cpu_us = 0;
  std::optional<u64> runnable_us;
  bool is_measured = true;
};
PINSCOPE_THREAD_LOCAL Fetch t_fetch;

u64 thread_cpu_us() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

// The second number of schedstat, in nanoseconds.
std::optional<u64> thread_runnable_us() {
  const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::array<char, 80> text = {};
  const ssize_t length = read(file, text.data(), text.size() - 1);
  close(file);
  const char* second = length > 0 ? std::strchr(text.data(), ' ') : nullptr;
  if (second == nullptr) return std::nullopt;
  return std::strtoull(second, nullptr, 10) / 1000;
}

}  // namespace

void begin_fetch() {
  const Recording recording;
  if (!recording) return;
  t_fetch.began_us = format::monotonic_us();
  if (!t_fetch.is_measured) return;
  t_fetch.cpu_us = thread_cpu_us();
  t_fetch.runnable_us = thread_runnable_us();
}

void end_fetch(u32 loader) {
  Recording recording;
  if (!recording || t_fetch.began_us == 0) return;
  const u64 wall_us = format::monotonic_us() - t_fetch.began_us;
  if (t_fetch.is_measured) {
    format::FetchCost cost = {loader, wall_us, thread_cpu_us() - t_fetch.cpu_us};
    if (const auto runnable = thread_runnable_us(); runnable && t_fetch.runnable_us) {
      cost.runnable_us = *runnable - *t_fetch.runnable_us;
    }
    recording.write(cost);
  }
  t_fetch = {.is_measured = wall_us >= kSlowFetchUs};
}

}  // namespace pinscope::tracer
