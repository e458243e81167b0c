// The results of `pinscope check`, in the forms that CI systems show. Text from a job stays text.
#pragma once

#include "analyzer/compare/checks.h"

namespace pinscope::cli {

std::string to_junit(const std::vector<analyzer::CheckResult>& results, const std::string& trace);
std::string to_markdown(const std::vector<analyzer::CheckResult>& results,
                        const std::string& trace);

// "1 of 3 checks failed", or "all 3 checks passed".
std::string verdict_of(const std::vector<analyzer::CheckResult>& results);

}  // namespace pinscope::cli
