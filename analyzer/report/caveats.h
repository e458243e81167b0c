// What a reader has to know before trusting the figures: what was cut short, unseen or predicted.
#pragma once

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

// The hooks that said so themselves, and those whose silence the rest of the trace contradicts.
std::vector<BlindHook> blind_hooks(const Job& job);

// Sets report.run.complete and report.run.caveats. The rest of the report must be there.
void add_caveats(const Job& job, Report& report);

}  // namespace pinscope::analyzer
