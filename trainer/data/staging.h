#pragma once

#include <string>

namespace pinscope::trainer {

// The path of a copy of the file in `folder`. Ranks and later runs share it while the file keeps
// its size and time.
std::string staged_copy(const std::string& path, const std::string& folder);

}  // namespace pinscope::trainer
