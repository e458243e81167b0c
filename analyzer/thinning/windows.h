// Which times of a trace stay in detail when it has to become smaller.
#pragma once

#include <vector>

#include "analyzer/replay/replay.h"

namespace pinscope::analyzer {

struct TimeWindow {
  Microseconds first = 0;
  Microseconds last = 0;
};

struct ThinningPlan {
  std::vector<TimeWindow> windows;  // in order and apart; the last has no end
  std::vector<Microseconds> ends;   // of each stream's process
};

// The start, the latest times, and those around the peaks, with about `share` of the events in all.
ThinningPlan plan_thinning(const format::Trace& trace, double share);

}  // namespace pinscope::analyzer
