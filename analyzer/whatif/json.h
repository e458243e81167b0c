#pragma once

#include "analyzer/whatif/fit.h"

namespace pinscope::analyzer {

// The document that docs/whatif.schema.json describes. `fit` may be null.
std::string to_json(const Prediction& prediction,
                    const std::vector<std::pair<std::string, std::string>>& settings,
                    const Fit* fit);

}  // namespace pinscope::analyzer
