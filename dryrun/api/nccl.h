// The part of NCCL's interface that the stand-in needs.
#pragma once

#include <cstdint>

namespace pinscope::dryrun {

constexpr int kNcclInvalidArgument = 4;
// NCCL has no status for "not supported".
constexpr int kNcclInvalidUsage = 5;

// Ranks meet only to split a communicator. Until then, any number of them may be missing.
struct Communicator {
  std::uint64_t id;  // The same in all its ranks.
  int ranks;
  int rank;
  int device;
  std::uint64_t splits = 0;
};

}  // namespace pinscope::dryrun
