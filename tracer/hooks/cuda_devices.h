// Which GPU a call was for. The tracer asks only a runtime that the job has already started.
#pragma once

#include <optional>

#include "tracer/hooks/hook.h"

namespace pinscope::tracer {

// Of the runtime that `hook` belongs to, after that hook's call has succeeded.
int current_device(Hook hook);

// These two are of the thread's current device, which the job has just tried to allocate on.
std::optional<std::uint64_t> driver_free_bytes();
std::optional<std::uint64_t> pool_reserved_bytes(int device);

// For a callback of CUPTI's, which must not call CUDA. The next describe_gpu does it.
void describe_gpu_later(std::uint32_t device);

}  // namespace pinscope::tracer
