// When the tracer is CUPTI's client. The job never depends on that.
#pragma once

#include "tracer/core/recording.h"

namespace pinscope::tracer {

// Call it only after a call of the job's own to this runtime has succeeded, so that the driver has
// been started by the job. It tries once.
void attach_cupti(const char* runtime_version);

// While a hook has the thread's call, so that CUPTI's sight of it is not recorded as well.
extern PINSCOPE_THREAD_LOCAL bool t_call_is_recorded;

}  // namespace pinscope::tracer
