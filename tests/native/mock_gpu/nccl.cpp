// Like NCCL, it calls the driver and not the job's runtime: 48 MiB for a communicator, 16 MiB more
// at its first collective, and 2 MiB pinned.

#include "nccl.h"

#include "driver.h"

using mock::kMiB;

struct MockCommunicator {
  CUdeviceptr channels = 0;
  CUmemGenericAllocationHandle connection = 0;
};

int ncclCommInitRank(MockCommunicator** made, int /*size*/, MockUniqueId id, int /*rank*/) {
  *made = new MockCommunicator;
  void* pinned = nullptr;
  cuMemHostAlloc(&pinned, 2 * kMiB, 0);
  return id.bytes.back() == 'z' ? cuMemAlloc(&(*made)->channels, 48 * kMiB) : 1;
}

int ncclAllGather(const void* /*from*/, void* /*to*/, std::size_t /*count*/, int /*type*/,
                  MockCommunicator* communicator, void* /*stream*/) {
  if (communicator->connection != 0) return 0;
  const CUmemAllocationProp properties = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  cuMemCreate(&communicator->connection, 16 * kMiB, &properties, 0);
  cuMemMap(communicator->connection, 16 * kMiB, 0, communicator->connection, 0);
  cuMemRelease(communicator->connection);
  // A peer's buffer, which takes none of this GPU.
  return cuMemMap(1ULL << 60, 16 * kMiB, 0, 77, 0);
}

int ncclCommDestroy(MockCommunicator* communicator) {
  cuMemFree(communicator->channels);
  cuMemUnmap(communicator->connection, 16 * kMiB);
  delete communicator;
  return 0;
}
