// The few bytes of device memory whose values are known, because the host wrote them.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "dryrun/model/address_space.h"

namespace pinscope::dryrun {

class KnownBytes {
 public:
  // Longer writes are not worth keeping: they hold data, not sizes or flags.
  static constexpr std::size_t kMaxWrite = std::size_t{256} << 10;

  void write(Address start, std::span<const std::byte> values);
  void copy(Address to, Address from, std::size_t bytes);
  void forget(Address start, std::size_t bytes);
  void forget_all();

  // Fills in the parts of `values` that are known, and returns how many bytes those are.
  std::size_t read(Address start, std::span<std::byte> values) const;

 private:
  struct Piece {
    Address start;
    std::vector<std::byte> values;
  };

  std::vector<Piece> pieces(Address start, std::size_t bytes) const;

  std::map<Address, std::vector<std::byte>> ranges_;
  std::size_t written_bytes_ = 0;
};

}  // namespace pinscope::dryrun
