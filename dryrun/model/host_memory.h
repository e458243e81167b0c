// Host memory that CUDA knows of. Nothing is really locked: a page costs only once it is touched.
#pragma once

#include <map>
#include <optional>

#include "dryrun/model/address_space.h"

namespace pinscope::dryrun {

enum class HostKind { kPinned, kRegistered, kManaged };

class HostMemory {
 public:
  struct Range {
    std::size_t bytes;
    HostKind kind;
    int device;
  };

  std::optional<Range> find(Address address) const;

  std::size_t pinned_bytes() const;

  // Returns null if the host has no room.
  void* allocate(const Range& range);
  bool free(void* start, HostKind kind);

  // Fails if any of the bytes are known already.
  bool register_range(Address start, std::size_t bytes, int device);
  bool unregister_range(Address start);

 private:
  std::map<Address, Range> ranges_;
};

}  // namespace pinscope::dryrun
