#pragma once

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

// Most important first. One that is shown with another comes right after that one.
std::vector<Finding> diagnose(const Job& job, const Report& report);

}  // namespace pinscope::analyzer
