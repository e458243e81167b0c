#include "dryrun/model/address_space.h"

#include <sys/mman.h>

#include <iterator>

#include "dryrun/model/guarded.h"

namespace pinscope::dryrun {
namespace {

// Each expandable segment reserves a whole card's worth of addresses.
constexpr std::size_t kArenaBytes = std::size_t{16} << 40;
// Linux puts nothing here unless asked.
constexpr Address kPreferredStart = Address{48} << 40;

Address reserve_arena() {
  void* reserved = mmap(reinterpret_cast<void*>(kPreferredStart), kArenaBytes, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  // A login node's `ulimit -v` forbids the reservation, which is only a precaution.
  if (reserved == MAP_FAILED) return kPreferredStart;
  madvise(reserved, kArenaBytes, MADV_DONTDUMP);
  return address_of(reserved);
}

Address arena_start() { return computed_once<reserve_arena>(); }

}  // namespace

bool is_device_address(Address address) { return address - arena_start() < kArenaBytes; }

AddressSpace::AddressSpace() : free_{{arena_start(), kArenaBytes}} {}

Address AddressSpace::take(std::size_t bytes, std::size_t alignment) {
  // From the top down, as the driver's addresses mostly come.
  for (auto range = free_.rbegin(); range != free_.rend(); ++range) {
    const auto [first, length] = *range;
    if (length < bytes) continue;
    const Address end = first + length;
    const Address start = (end - bytes) / alignment * alignment;
    if (start < first) continue;
    free_.erase(first);
    if (start > first) free_[first] = start - first;
    if (start + bytes < end) free_[start + bytes] = end - start - bytes;
    return start;
  }
  return 0;
}

void AddressSpace::give_back(Address start, std::size_t bytes) {
  if (const auto next = free_.find(start + bytes); next != free_.end()) {
    bytes += next->second;
    free_.erase(next);
  }
  const auto range = free_.emplace(start, bytes).first;
  if (range == free_.begin()) return;
  if (const auto before = std::prev(range); before->first + before->second == start) {
    before->second += bytes;
    free_.erase(range);
  }
}

}  // namespace pinscope::dryrun
