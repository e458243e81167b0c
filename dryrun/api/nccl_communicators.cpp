// Making and describing NCCL communicators.
#include <array>

#include "dryrun/api/nccl.h"
#include "dryrun/api/refusal.h"
#include "dryrun/api/status.h"
#include "dryrun/model/contexts.h"
#include "dryrun/model/notes.h"

using namespace pinscope::dryrun;

namespace {

struct UniqueId {
  std::array<char, 128> bytes;
};

constexpr int kNoColor = -1;

int create(Communicator** communicator, std::optional<int> ranks, int rank, int device) {
  if (communicator == nullptr || (ranks && (rank < 0 || rank >= *ranks))) {
    return kNcclInvalidArgument;
  }
  note_allowance(
      "NCCL's own buffers are not counted: allow a few hundred MiB on each GPU for each process "
      "group.");
  return answer<int>(communicator, new Communicator{ranks, rank, device});
}

int destroy(Communicator* communicator) {
  delete communicator;
  return 0;
}

}  // namespace

extern "C" {

int ncclGetUniqueId(UniqueId* id) { return answer<int>(id, UniqueId{}); }

int ncclCommInitRank(Communicator** communicator, int ranks, UniqueId, int rank) {
  return create(communicator, ranks, rank, use_current_device());
}

int ncclCommInitRankConfig(Communicator** communicator, int ranks, UniqueId, int rank) {
  return create(communicator, ranks, rank, use_current_device());
}

int ncclCommInitRankScalable(Communicator** communicator, int ranks, int rank) {
  return create(communicator, ranks, rank, use_current_device());
}

int ncclCommInitAll(Communicator** communicators, int ranks, const int* devices) {
  if (communicators == nullptr) return kNcclInvalidArgument;
  for (int rank = 0; rank < ranks; ++rank) {
    create(&communicators[rank], ranks, rank, devices == nullptr ? rank : devices[rank]);
  }
  return 0;
}

// PyTorch's key is the rank in the new group.
int ncclCommSplit(const Communicator* parent, int color, int key, Communicator** communicator) {
  if (color == kNoColor) return answer<int>(communicator, nullptr);
  return create(communicator, std::nullopt, key, parent->device);
}

int ncclCommDestroy(Communicator* communicator) { return destroy(communicator); }

int ncclCommAbort(Communicator* communicator) { return destroy(communicator); }

int ncclCommCount(const Communicator* communicator, int* ranks) {
  if (!communicator->ranks) return refuse("ncclCommCount after ncclCommSplit", kNcclInvalidUsage);
  return answer<int>(ranks, *communicator->ranks);
}

int ncclCommUserRank(const Communicator* communicator, int* rank) {
  return answer<int>(rank, communicator->rank);
}

int ncclCommCuDevice(const Communicator* communicator, int* device) {
  return answer<int>(device, communicator->device);
}

int ncclCommGetAsyncError(const Communicator*, int* error) { return answer<int>(error, 0); }

int ncclCommRegister(const Communicator*, void* /*buffer*/, std::size_t, void** registration) {
  return answer<int>(registration, new_handle());
}

const char* ncclGetLastError() { return ""; }

}  // extern "C"

PINSCOPE_NO_EFFECT(ncclCommDeregister)
PINSCOPE_NO_EFFECT(ncclCommFinalize)
PINSCOPE_NO_EFFECT(ncclGroupStart)
PINSCOPE_NO_EFFECT(ncclGroupEnd)
