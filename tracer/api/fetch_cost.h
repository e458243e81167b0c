// Tells a fetch that waits for storage from one that computes, by the thread's own clocks.
#pragma once

#include "tracer/core/recording.h"

namespace pinscope::tracer {

void begin_fetch();
void end_fetch(u32 loader);

}  // namespace pinscope::tracer
