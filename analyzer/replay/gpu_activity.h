// How much of its time a GPU had work, and how much of the rest the loop spent waiting for data.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "format/records.h"

namespace pinscope::analyzer {

using Nanoseconds = std::uint64_t;

class IntervalSet {
 public:
  void add(Nanoseconds begin, Nanoseconds end);
  void drop_before(Nanoseconds time);

  Nanoseconds length_within(Nanoseconds begin, Nanoseconds end) const;
  const std::map<Nanoseconds, Nanoseconds>& ends_by_begin() const { return ends_; }

 private:
  std::map<Nanoseconds, Nanoseconds> ends_;
};

inline constexpr std::size_t kGpuWorkCount = 4;

struct WorkTotal {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  Nanoseconds time = 0;
};

struct BusyTimes {
  Nanoseconds span = 0;
  Nanoseconds busy = 0;
  Nanoseconds idle_in_waits = 0;
};

// Of one process. Intervals come late and in any order, so the latest are kept whole, and older
// ones as sums.
class GpuActivity {
 public:
  struct Device {
    std::array<WorkTotal, kGpuWorkCount> work = {};  // over the whole run
    std::vector<format::GpuInterval> intervals;      // only if they are to be kept

    IntervalSet busy;
    std::optional<Nanoseconds> summed_until;
    BusyTimes summed;
  };

  void add(const format::GpuInterval& interval, bool keep);
  void add_wait(Nanoseconds begin, Nanoseconds end) { waits_.add(begin, end); }
  // Leaves what came before out of the times, as setup would pass for idleness.
  void restart(Nanoseconds time);

  const std::map<std::uint32_t, Device>& devices() const { return devices_; }
  // Up to the end of its last work.
  BusyTimes times_of(const Device& device) const;

 private:
  BusyTimes times_until(const Device& device, Nanoseconds end) const;

  std::map<std::uint32_t, Device> devices_;
  IntervalSet waits_;
  std::optional<Nanoseconds> start_;
};

}  // namespace pinscope::analyzer
