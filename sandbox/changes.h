// How the job's view differs from the real files.
#pragma once

#include "sandbox/overlay.h"
#include "sandbox/sandbox.h"

namespace pinscope::sandbox {

// A folder that was made or deleted is one change. Those to real files come first.
std::vector<Change> changes_in(const Overlay& overlay);

}  // namespace pinscope::sandbox
