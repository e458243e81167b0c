// The part of NCCL's interface that the stand-in needs.
#pragma once

#include <optional>

namespace pinscope::dryrun {

constexpr int kNcclInvalidArgument = 4;
// NCCL has no status for "not supported".
constexpr int kNcclInvalidUsage = 5;

// Ranks never meet, so any number of them may be missing.
struct Communicator {
  std::optional<int> ranks;  // Unknown after a split, where only the peers could tell.
  int rank;
  int device;
};

}  // namespace pinscope::dryrun
