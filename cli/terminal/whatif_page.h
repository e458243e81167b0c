#pragma once

#include "analyzer/whatif/fit.h"
#include "cli/terminal/page.h"

namespace pinscope::cli {

// `fit` may be null.
void print_prediction(Page& page, const std::string& title, const analyzer::Prediction& prediction,
                      const analyzer::Fit* fit);

}  // namespace pinscope::cli
