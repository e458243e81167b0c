// What the job's first process does to itself, for good and for all that it starts.
#pragma once

#include "sandbox/overlay.h"

namespace pinscope::sandbox {

// Makes the kernel refuse any change outside the allowed and scratch folders, should one get past
// the supervisor. A kernel without Landlock is left as it is.
void forbid_real_changes(const Folders& folders);

// Makes the kernel stop the job at each of stopped_calls(). Returns false and sets errno on
// failure.
bool stop_at_file_calls();

}  // namespace pinscope::sandbox
