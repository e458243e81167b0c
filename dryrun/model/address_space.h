// Hands out device addresses. Nothing is behind them, so they cost the host no memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace pinscope::dryrun {

using Address = std::uintptr_t;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

// True for the whole range that devices draw from, allocated or not.
bool is_device_address(Address address);

// The same requests get addresses in the same order in every run. That matters because PyTorch's
// allocator picks between blocks of equal size by address.
class AddressSpace {
 public:
  AddressSpace();

  // Returns 0 if no range is left.
  Address take(std::size_t bytes, std::size_t alignment);
  void give_back(Address start, std::size_t bytes);

 private:
  std::map<Address, std::size_t> free_;
};

}  // namespace pinscope::dryrun
