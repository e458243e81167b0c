// What makes a job fit that ran out of memory, whatever filled the GPU.
#pragma once

#include "analyzer/findings/causes.h"

namespace pinscope::analyzer {

// Those that are enough come first, the cheapest first, and among them a combination where that is
// cheaper than any one. `evidence` is of the whole step.
std::vector<Fix> ranked_remedies(const Evidence& evidence, const std::optional<Width>& width);

// The class of a module whose own checkpointing is switched on, and does not run in eval mode.
std::string idle_checkpointing(const Job& job);

// Beside memory that goes on growing, none of them is known to be enough.
void only_put_off(std::vector<Fix>& fixes);

}  // namespace pinscope::analyzer
