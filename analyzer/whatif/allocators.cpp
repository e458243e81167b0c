#include "analyzer/whatif/allocators.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace pinscope::analyzer {
namespace {

constexpr Bytes kAlignment = 512;
constexpr Bytes kMediumSegment = 20 << 20;
constexpr Bytes kLargestMediumRequest = (10 << 20) - 1;
// Address space only. Being the largest free piece, its end is the last to be used.
constexpr Bytes kExpandableSegment = Bytes{1} << 50;

Bytes round_up(Bytes bytes, Bytes unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

void DeviceAllocator::list_as_free(Pieces::iterator piece, bool is_listed) {
  auto& list = free_[piece->second.pool];
  if (is_listed) {
    list.emplace(piece->second.bytes, piece->first);
  } else {
    list.erase({piece->second.bytes, piece->first});
  }
}

void DeviceAllocator::make_room(Bytes bytes) {
  if (capacity_ && reserved_ + bytes > *capacity_) empty_cache();
  reserved_ += bytes;
}

DeviceAllocator::Pieces::iterator DeviceAllocator::add_segment(PoolKey pool, Bytes size) {
  const Bytes bytes = is_expandable_                  ? std::max(kExpandableSegment, size)
                      : pool.second                   ? kSmallSegment
                      : size <= kLargestMediumRequest ? kMediumSegment
                                                      : round_up(size, kSmallSegment);
  if (!is_expandable_) make_room(bytes);
  const std::uint64_t address =
      addresses_fall_ ? edge_ -= bytes : std::exchange(edge_, edge_ + bytes);
  return pieces_.emplace(address, Piece{bytes, address, pool}).first;
}

void DeviceAllocator::map_pages(const Piece& piece, std::uint64_t address) {
  const Bytes page = piece.pool.second ? kSmallSegment : kMediumSegment;
  for (std::uint64_t start = address - (address - piece.segment) % page;
       start < address + piece.bytes; start += page) {
    if (pages_.contains(start)) continue;
    if (capacity_ && reserved_ <= *capacity_ && reserved_ + page > *capacity_) empty_cache();
    reserved_ += pages_[start] = page;
  }
}

Placed DeviceAllocator::allocate(Bytes requested, std::uint64_t stream) {
  // An empty piece would share its address with the next.
  const Bytes size = std::max(kAlignment, round_up(requested, kAlignment));
  const PoolKey pool = {stream, size <= kLargestSmallRequest};
  const auto& list = free_[pool];
  const auto best = list.lower_bound({size, 0});
  const auto piece = best != list.end() ? pieces_.find(best->second) : add_segment(pool, size);
  list_as_free(piece, false);
  Piece& taken = piece->second;
  const Bytes rest = taken.bytes - size;
  if (pool.second || is_expandable_ ? rest >= kAlignment : rest > kLargestSmallRequest) {
    list_as_free(pieces_.emplace_hint(std::next(piece), piece->first + size,
                                      Piece{rest, taken.segment, pool}),
                 true);
    taken.bytes = size;
  }
  taken.is_free = false;
  if (is_expandable_) map_pages(taken, piece->first);
  return {piece->first, taken.bytes};
}

std::optional<Placed> DeviceAllocator::try_allocate(Bytes requested, std::uint64_t stream) {
  const bool was_within = capacity_ && reserved_ <= *capacity_;
  const Placed placed = allocate(requested, stream);
  if (!was_within || reserved_ <= *capacity_) return placed;
  free(placed.address);
  empty_cache();
  return std::nullopt;
}

void DeviceAllocator::free(std::uint64_t address) {
  auto piece = pieces_.find(address);
  const auto can_join = [&](Pieces::iterator other) {
    return other->second.is_free && other->second.segment == piece->second.segment;
  };
  if (const auto next = std::next(piece); next != pieces_.end() && can_join(next)) {
    list_as_free(next, false);
    piece->second.bytes += next->second.bytes;
    pieces_.erase(next);
  }
  if (piece != pieces_.begin() && can_join(std::prev(piece))) {
    const auto previous = std::prev(piece);
    list_as_free(previous, false);
    previous->second.bytes += piece->second.bytes;
    pieces_.erase(std::exchange(piece, previous));
  }
  piece->second.is_free = true;
  list_as_free(piece, true);
}

void DeviceAllocator::empty_cache() {
  for (auto piece = pieces_.begin(); piece != pieces_.end();) {
    const auto [address, facts] = *piece;
    const auto next = std::next(piece);
    const bool is_whole_segment = address == facts.segment &&
                                  (next == pieces_.end() || next->second.segment != facts.segment);
    if (facts.is_free && is_expandable_) {
      auto page = pages_.lower_bound(address);
      while (page != pages_.end() && page->first + page->second <= address + facts.bytes) {
        reserved_ -= page->second;
        page = pages_.erase(page);
      }
    } else if (facts.is_free && is_whole_segment) {
      list_as_free(piece, false);
      reserved_ -= facts.bytes;
      pieces_.erase(piece);
    }
    piece = next;
  }
}

Bytes PinnedAllocator::allocate(Bytes requested) {
  const Bytes block = std::bit_ceil(requested);
  if (std::size_t& cached = cached_[block]; cached != 0) {
    --cached;
  } else {
    reserved_ += block;
  }
  return block;
}

void PinnedAllocator::empty_cache() {
  for (const auto& [block, count] : std::exchange(cached_, {})) reserved_ -= block * count;
}

}  // namespace pinscope::analyzer
