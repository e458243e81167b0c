// The models of PyTorch's allocators, against the rules that its sources state.

#include "analyzer/whatif/allocators.h"

#include "analyzer/whatif/predictor.h"
#include "tests/unit/hand_built.h"

namespace pinscope::analyzer {
namespace {

DeviceAllocator usual_device(std::optional<Bytes> capacity = {}) {
  return {false, capacity, false};
}

TEST(DeviceModel, HasThreeSizesOfSegment) {
  for (const auto& [request, block, segment] : {std::array<Bytes, 3>{1, 512, 2 * kMiB},
                                                {kMiB, kMiB, 2 * kMiB},
                                                {kMiB + 1, kMiB + 512, 20 * kMiB},
                                                {10 * kMiB, 10 * kMiB, 10 * kMiB},
                                                {10 * kMiB + 1, 10 * kMiB + 512, 12 * kMiB},
                                                {11 * kMiB, 12 * kMiB, 12 * kMiB}}) {
    DeviceAllocator device = usual_device();
    EXPECT_EQ(device.allocate(request, 0).bytes, block) << request;
    EXPECT_EQ(device.reserved(), segment) << request;
  }
}

TEST(DeviceModel, GivesAnEmptyRequestTheSmallestBlock) {
  DeviceAllocator device = usual_device();
  const Placed empty = device.allocate(0, 0);
  EXPECT_EQ(empty.bytes, 512);
  EXPECT_NE(device.allocate(1, 0).address, empty.address);
}

TEST(DeviceModel, JoinsFreeNeighboursButNotAcrossStreams) {
  DeviceAllocator device = usual_device();
  const std::array halves = {device.allocate(8 * kMiB, 0), device.allocate(8 * kMiB, 0)};
  for (const Placed& half : halves) device.free(half.address);
  device.free(device.allocate(20 * kMiB, 0).address);
  EXPECT_EQ(device.reserved(), 20 * kMiB);
  device.allocate(20 * kMiB, 1);
  EXPECT_EQ(device.reserved(), 40 * kMiB);
}

TEST(DeviceModel, GivesBackOnlyWholeSegmentsAndOnlyWhenFull) {
  DeviceAllocator device = usual_device(200 * kMiB);
  device.allocate(2 * kMiB, 0);
  device.free(device.allocate(50 * kMiB, 0).address);
  device.free(device.allocate(60 * kMiB, 0).address);
  EXPECT_EQ(device.reserved(), 130 * kMiB);
  device.allocate(100 * kMiB, 0);
  EXPECT_EQ(device.reserved(), 120 * kMiB);
}

TEST(PinnedModel, RoundsUpAndReusesOnlyItsOwnSize) {
  PinnedAllocator pinned;
  pinned.free(pinned.allocate(1025));
  EXPECT_EQ(pinned.allocate(2000), 2048);
  EXPECT_EQ(pinned.reserved(), 2048);
  pinned.free(pinned.allocate(1024));
  EXPECT_EQ(pinned.reserved(), 3072);
  pinned.empty_cache();
  EXPECT_EQ(pinned.reserved(), 2048);
}

// A weight of 30 MiB, and two activations of 50 MiB that are saved one after the other.
TEST(Prediction, ScalesAndOffloadsWhatIsComputedAndNotTheWeights) {
  HandBuilt built;
  const BlockId weight = built.take(Space::device, 30 * kMiB, Purpose::parameter, 1);
  std::vector<BlockId> saved;
  for (int layer = 0; layer < 2; ++layer) {
    built.save(saved.emplace_back(built.take(Space::device, 50 * kMiB, Purpose::activation, 2)));
    built.free(built.take(Space::device, 512, Purpose::activation, 3));
  }
  for (const BlockId id : saved | std::views::reverse) built.release(id, true);
  built.free(weight);
  const Job job = std::move(built).finish();
  const Predictor predictor(job);
  const auto peak = [&](const Change& change, Space space) {
    return peaks_in(predictor.predict(change, {}).after, space).requested;
  };
  EXPECT_EQ(peak({.batch_factor = 2}, Space::device), 230 * kMiB + 1024);
  EXPECT_EQ(peak({.offload = "all"}, Space::device), 80 * kMiB + 512);
  EXPECT_EQ(peak({.offload = "all"}, Space::pinned), 100 * kMiB);
}

}  // namespace
}  // namespace pinscope::analyzer
