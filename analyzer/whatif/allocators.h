// How much PyTorch's allocators reserve for a series of requests, with their default settings.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "analyzer/model/memory_model.h"

namespace pinscope::analyzer {

struct Placed {
  std::uint64_t address = 0;
  Bytes bytes = 0;
};

// Best fit within a stream's pool of small or of large blocks, splitting and joining them.
class DeviceAllocator {
 public:
  // At the capacity it gives back what is unused. It then goes on even if that was not enough.
  // Among equal blocks it takes the lowest, so it matters which way the driver's addresses run.
  DeviceAllocator(bool is_expandable, std::optional<Bytes> capacity, bool addresses_fall)
      : is_expandable_(is_expandable), capacity_(capacity), addresses_fall_(addresses_fall) {}

  Placed allocate(Bytes requested, std::uint64_t stream);
  // None if it would take the allocator past its capacity.
  std::optional<Placed> try_allocate(Bytes requested, std::uint64_t stream);
  void free(std::uint64_t address);
  void empty_cache();
  Bytes reserved() const { return reserved_; }

 private:
  using PoolKey = std::pair<std::uint64_t, bool>;  // stream, and whether it is for small blocks
  struct Piece {
    Bytes bytes = 0;
    std::uint64_t segment = 0;
    PoolKey pool;
    bool is_free = true;
  };
  using Pieces = std::map<std::uint64_t, Piece>;

  Pieces::iterator add_segment(PoolKey pool, Bytes size);
  void map_pages(const Piece& piece, std::uint64_t address);
  void make_room(Bytes bytes);
  void list_as_free(Pieces::iterator piece, bool is_listed);

  bool is_expandable_;
  std::optional<Bytes> capacity_;
  bool addresses_fall_;
  Bytes reserved_ = 0;
  std::uint64_t edge_ = std::uint64_t{1} << 63;  // of the addresses that have been used
  Pieces pieces_;
  std::map<PoolKey, std::set<std::pair<Bytes, std::uint64_t>>> free_;
  std::map<std::uint64_t, Bytes> pages_;  // of expandable segments, that are mapped
};

// Rounds up to a power of two, and keeps each block for the next request of its size.
class PinnedAllocator {
 public:
  Bytes allocate(Bytes requested);
  void free(Bytes block) { ++cached_[block]; }
  void empty_cache();
  Bytes reserved() const { return reserved_; }

 private:
  Bytes reserved_ = 0;
  std::map<Bytes, std::size_t> cached_;
};

}  // namespace pinscope::analyzer
