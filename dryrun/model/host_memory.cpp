#include "dryrun/model/host_memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dryrun/model/ranges.h"

namespace pinscope::dryrun {

std::optional<HostMemory::Range> HostMemory::find(Address address) const {
  const auto found = find_containing(ranges_, address);
  return found == ranges_.end() ? std::nullopt : std::optional(found->second);
}

void* HostMemory::allocate(const Range& range) {
  // Shared, as CUDA's pinned memory is, so that a forked worker is never left with a copy of it.
  // Not through libc, where another preloaded library may take a lock of its own.
  void* start =
      reinterpret_cast<void*>(syscall(SYS_mmap, 0L, range.bytes, PROT_READ | PROT_WRITE,
                                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L));
  if (start == MAP_FAILED) return nullptr;
  ranges_.insert_or_assign(address_of(start), range);
  return start;
}

bool HostMemory::free(void* start, HostKind kind) {
  const auto found = ranges_.find(address_of(start));
  if (found == ranges_.end() || found->second.kind != kind) return false;
  syscall(SYS_munmap, start, found->second.bytes);
  ranges_.erase(found);
  return true;
}

std::size_t HostMemory::pinned_bytes() const {
  std::size_t total = 0;
  for (const auto& [start, range] : ranges_) {
    if (range.kind != HostKind::kManaged) total += range.bytes;
  }
  return total;
}

bool HostMemory::register_range(Address start, std::size_t bytes, int device) {
  if (overlaps(ranges_, start, bytes)) return false;
  ranges_.emplace(start, Range{bytes, HostKind::kRegistered, device});
  return true;
}

bool HostMemory::unregister_range(Address start) {
  const auto found = ranges_.find(start);
  if (found == ranges_.end() || found->second.kind != HostKind::kRegistered) return false;
  ranges_.erase(found);
  return true;
}

}  // namespace pinscope::dryrun
