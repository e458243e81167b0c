// Look-up in a map from start address to something with a `bytes` member.
#pragma once

#include <iterator>

#include "dryrun/model/address_space.h"

namespace pinscope::dryrun {

template <typename Map>
auto find_containing(Map& ranges, Address address) {
  const auto after = ranges.upper_bound(address);
  if (after == ranges.begin()) return ranges.end();
  const auto range = std::prev(after);
  return address - range->first < range->second.bytes ? range : ranges.end();
}

template <typename Map>
bool overlaps(const Map& ranges, Address start, std::size_t bytes) {
  return find_containing(ranges, start) != ranges.end() ||
         ranges.lower_bound(start) != ranges.lower_bound(start + bytes);
}

}  // namespace pinscope::dryrun
