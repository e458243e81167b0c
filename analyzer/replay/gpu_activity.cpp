#include "analyzer/replay/gpu_activity.h"

#include <algorithm>

#include "analyzer/model/memory_model.h"

namespace pinscope::analyzer {

void IntervalSet::add(Nanoseconds begin, Nanoseconds end) {
  if (begin >= end) return;
  auto next = ends_.upper_bound(begin);
  if (next != ends_.begin() && std::prev(next)->second >= begin) --next;
  for (; next != ends_.end() && next->first <= end; next = ends_.erase(next)) {
    begin = std::min(begin, next->first);
    end = std::max(end, next->second);
  }
  ends_.emplace_hint(next, begin, end);
}

void IntervalSet::drop_before(Nanoseconds time) {
  while (!ends_.empty() && ends_.begin()->first < time) {
    const Nanoseconds end = ends_.begin()->second;
    ends_.erase(ends_.begin());
    add(time, end);
  }
}

Nanoseconds IntervalSet::length_within(Nanoseconds begin, Nanoseconds end) const {
  auto each = ends_.upper_bound(begin);
  if (each != ends_.begin()) --each;
  Nanoseconds length = 0;
  for (; each != ends_.end() && each->first < end; ++each) {
    const Nanoseconds from = std::max(each->first, begin);
    length += std::max(std::min(each->second, end), from) - from;
  }
  return length;
}

void GpuActivity::add(const format::GpuInterval& interval, bool keep) {
  constexpr std::size_t kMostIntervals = 1 << 17;
  if (index(interval.work) >= kGpuWorkCount) return;
  const auto [entry, is_new] = devices_.try_emplace(interval.device);
  Device& device = entry->second;
  if (is_new) device.summed_until = start_;
  WorkTotal& total = device.work[index(interval.work)];
  total = {total.count + 1, total.bytes + interval.bytes, total.time + interval.duration_ns};
  if (keep) device.intervals.push_back(interval);
  device.busy.add(std::max(interval.begin_ns, device.summed_until.value_or(0)),
                  interval.begin_ns + interval.duration_ns);

  const auto& ends = device.busy.ends_by_begin();
  if (ends.size() < kMostIntervals) return;
  const Nanoseconds middle = std::next(ends.begin(), kMostIntervals / 2)->first;
  device.summed = times_until(device, middle);
  device.summed_until = middle;
  device.busy.drop_before(middle);
  Nanoseconds earliest = middle;
  for (const auto& [number, each] : devices_)
    earliest = std::min(earliest, each.summed_until.value_or(0));
  waits_.drop_before(earliest);
}

void GpuActivity::restart(Nanoseconds time) {
  start_ = time;
  for (auto& [number, device] : devices_) {
    device.busy.drop_before(time);
    device.summed_until = time;
    device.summed = {};
  }
}

BusyTimes GpuActivity::times_of(const Device& device) const {
  const auto& ends = device.busy.ends_by_begin();
  return ends.empty() ? device.summed : times_until(device, ends.rbegin()->second);
}

BusyTimes GpuActivity::times_until(const Device& device, Nanoseconds end) const {
  BusyTimes times = device.summed;
  Nanoseconds idle_since = device.summed_until.value_or(device.busy.ends_by_begin().begin()->first);
  times.span += end - idle_since;
  for (const auto& [from, to] : device.busy.ends_by_begin()) {
    times.idle_in_waits += waits_.length_within(idle_since, from);
    if (from >= end) break;
    times.busy += to - from;
    idle_since = to;
  }
  return times;
}

}  // namespace pinscope::analyzer
