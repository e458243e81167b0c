// Which GPU a call was for. The tracer asks only a runtime that the job has already started.
#pragma once

#include "tracer/hooks/hook.h"

namespace pinscope::tracer {

// Of the runtime that `hook` belongs to, after that hook's call has succeeded.
int current_device(Hook hook);

}  // namespace pinscope::tracer
