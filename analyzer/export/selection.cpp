#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "analyzer/export/export.h"
#include "analyzer/report/describe.h"

namespace pinscope::analyzer {

std::vector<bool> processes_of(const Job& job, std::optional<std::uint32_t> rank) {
  std::vector<bool> is_chosen;
  std::uint32_t highest = 0;
  for (const Process& process : job.processes) {
    const std::uint32_t own = rank_of(job, process).value_or(0);
    highest = std::max(highest, own);
    is_chosen.push_back(!rank || own == *rank);
  }
  if (rank && std::ranges::count(is_chosen, true) == 0) {
    throw std::runtime_error(
        fmt::format("the trace has no rank {}; its highest is {}", *rank, highest));
  }
  return is_chosen;
}

}  // namespace pinscope::analyzer
