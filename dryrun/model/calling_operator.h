#pragma once

#include <string>

namespace pinscope::dryrun {

// The outermost PyTorch operator on this thread's native stack, such as "nonzero". Empty if there
// is none.
std::string calling_operator();

}  // namespace pinscope::dryrun
