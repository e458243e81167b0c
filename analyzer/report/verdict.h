// Whether the job of a dry run fits its GPU.
#pragma once

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

// Also adds a caveat for everything that the verdict allows for or doubts.
void add_verdict(const Job& job, Report& report);

}  // namespace pinscope::analyzer
