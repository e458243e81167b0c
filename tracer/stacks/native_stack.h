#pragma once

#include "tracer/core/recording.h"

namespace pinscope::tracer {

// Interns the calling thread's native frames, as library and offset, on top of the stack `caller`.
// They end where the Python interpreter's begin. Returns `caller` if they cannot be read.
u32 intern_native_stack(Recording& recording, u32 caller);

// The first program or library among those frames that `is_wanted` takes, or null.
const char* innermost_file(bool (*is_wanted)(const char* path));

}  // namespace pinscope::tracer
