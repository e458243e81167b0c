// The KEY=VALUE pairs of `pinscope whatif --set`.
#pragma once

#include "analyzer/whatif/predictor.h"

namespace pinscope::cli {

// Adds one to the change, and returns it as it is spelled in the manual. Throws UserError.
std::pair<std::string, std::string> add_setting(analyzer::Change& change, const std::string& text);

}  // namespace pinscope::cli
