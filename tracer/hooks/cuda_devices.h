// Which GPU a call was for. The tracer asks only a runtime that the job has already started.
#pragma once

#include "tracer/hooks/hook.h"

namespace pinscope::tracer {

// Of the runtime that `hook` belongs to, after that hook's call has succeeded.
int current_device(Hook hook);

// For a callback of CUPTI's, which must not call CUDA. The next describe_gpu does it.
void describe_gpu_later(std::uint32_t device);

}  // namespace pinscope::tracer
