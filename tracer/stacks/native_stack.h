#pragma once

#include "tracer/core/recording.h"

namespace pinscope::tracer {

// Interns the calling thread's native frames, as library and offset, on top of the stack `caller`.
// They end where the Python interpreter's begin. Returns `caller` if they cannot be read.
u32 intern_native_stack(Recording& recording, u32 caller);

// The first program or library among those frames that `is_wanted` takes, or null.
const char* innermost_file(bool (*is_wanted)(const char* path));

// Where the function begins that has this code address, or null.
const void* function_containing(const void* address);

// That of the caller of the hook that is running, and of that function's caller.
using Callers = std::array<const void*, 2>;
Callers calling_functions();

}  // namespace pinscope::tracer
