// How the ranks of a job compare, in the space that they compute in.
#pragma once

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

// As the job says it.
std::optional<std::uint32_t> world_size_of(const Process& process);

// None for a job of one rank. The report has its processes.
std::optional<RanksReport> describe_ranks(const Job& job, const Report& report);

// "0-3, 7 and 12 more"
std::string in_ranges(const std::vector<std::uint32_t>& sorted);

}  // namespace pinscope::analyzer
