// Follows every thread of the job with ptrace, and answers the calls that the kernel stops.
#pragma once

#include "sandbox/system_calls.h"

namespace pinscope::sandbox {

// Returns false and sets errno on failure.
bool attach_to(pid_t job);

// Returns once all of the job's processes have ended. `at_job_end` runs when the first one has.
void supervise(pid_t job, View& view, const std::function<void()>& at_job_end);

}  // namespace pinscope::sandbox
