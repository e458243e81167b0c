#pragma once

#include "analyzer/compare/checks.h"

namespace pinscope::analyzer {

// The documents that docs/ci.md describes.
std::string to_json(const Difference& difference);
std::string to_json(const std::vector<CheckResult>& results);

}  // namespace pinscope::analyzer
