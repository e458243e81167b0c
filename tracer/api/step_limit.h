#pragma once

#include "format/records.h"

namespace pinscope::tracer {

// Records the step. Under `run --steps`, the last one ends a program that has no Python; the
// bootstrap ends the others, by an exception.
void end_step(const format::Step& step);

}  // namespace pinscope::tracer
