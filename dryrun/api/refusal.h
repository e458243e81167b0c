// Fails a call by name. The build does this for every name in calls/ that api/ does not define.
#pragma once

#include <driver_types.h>

namespace pinscope::dryrun {

// Returns `status`, which is "not supported" in the call's library.
int refuse(const char* call, int status);
// The runtime also keeps its errors for cudaGetLastError.
cudaError_t refuse_in_runtime(const char* call);

}  // namespace pinscope::dryrun
