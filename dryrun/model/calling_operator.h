#pragma once

#include <string>

namespace pinscope::dryrun {

// The PyTorch operator that the job called to get here, such as "nonzero", from this thread's
// native stack. Empty if there is none.
std::string calling_operator();

}  // namespace pinscope::dryrun
