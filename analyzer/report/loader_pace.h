// How a loader keeps up once it is under way.
#pragma once

#include "analyzer/replay/job.h"

namespace pinscope::analyzer {

// Leaves out each worker's first batch of a pass, which is waited for however fast the rest come.
struct SteadyWait {
  Microseconds waited = 0;
  Microseconds looped = 0;

  double fraction() const {
    return looped == 0 ? 0 : static_cast<double>(waited) / static_cast<double>(looped);
  }
  bool keeps_up() const { return fraction() < 0.25; }
};

SteadyWait steady_wait(const Job& job, LoaderId id);

}  // namespace pinscope::analyzer
