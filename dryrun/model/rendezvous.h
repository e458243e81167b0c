// Lets the ranks on one host tell each other a little, through a short-lived temporary file.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace pinscope::dryrun {

struct SplitChoice {
  int color;
  int key;
  int rank;
};

// Returns the choices of all `ranks` callers that pass the same `meeting`, in no particular order.
// Returns nothing if some do not come, as when they run on another host.
std::optional<std::vector<SplitChoice>> exchange_choices(std::uint64_t meeting, int ranks,
                                                         const SplitChoice& own);

}  // namespace pinscope::dryrun
