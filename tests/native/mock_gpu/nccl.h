#pragma once

#include <array>
#include <cstddef>

struct MockCommunicator;
struct MockUniqueId {
  std::array<char, 128> bytes;
};

extern "C" {
int ncclCommInitRank(MockCommunicator** made, int size, MockUniqueId id, int rank);
int ncclAllGather(const void* from, void* to, std::size_t count, int type,
                  MockCommunicator* communicator, void* stream);
int ncclCommDestroy(MockCommunicator* communicator);
}
