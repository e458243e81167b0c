#include "dryrun/model/known_bytes.h"

#include <algorithm>
#include <iterator>

namespace pinscope::dryrun {
namespace {

// A job may copy any amount to the device without running a kernel.
constexpr std::size_t kMaxWrittenBytes = std::size_t{32} << 20;

template <typename Map>
auto first_ending_after(Map& ranges, Address address) {
  const auto after = ranges.upper_bound(address);
  if (after == ranges.begin()) return after;
  const auto before = std::prev(after);
  return before->first + before->second.size() > address ? before : after;
}

}  // namespace

void KnownBytes::write(Address start, std::span<const std::byte> values) {
  forget(start, values.size());
  if (values.empty() || values.size() > kMaxWrite) return;
  if (written_bytes_ > kMaxWrittenBytes) forget_all();
  written_bytes_ += values.size();
  ranges_.emplace(start, std::vector(values.begin(), values.end()));
}

void KnownBytes::copy(Address to, Address from, std::size_t bytes) {
  const auto copied = pieces(from, bytes);
  forget(to, bytes);
  for (const Piece& piece : copied) write(to + (piece.start - from), piece.values);
}

void KnownBytes::forget(Address start, std::size_t bytes) {
  const Address end = start + bytes;
  for (auto range = first_ending_after(ranges_, start);
       range != ranges_.end() && range->first < end;) {
    auto& [first, values] = *range;
    if (first + values.size() > end) {
      std::vector tail(values.begin() + (end - first), values.end());
      ranges_.emplace(end, std::move(tail));
    }
    if (first < start) {
      values.resize(start - first);
      ++range;
    } else {
      range = ranges_.erase(range);
    }
  }
}

void KnownBytes::forget_all() {
  ranges_.clear();
  written_bytes_ = 0;
}

std::size_t KnownBytes::read(Address start, std::span<std::byte> values) const {
  std::size_t known = 0;
  for (const Piece& piece : pieces(start, values.size())) {
    std::ranges::copy(piece.values, values.begin() + (piece.start - start));
    known += piece.values.size();
  }
  return known;
}

std::vector<KnownBytes::Piece> KnownBytes::pieces(Address start, std::size_t bytes) const {
  std::vector<Piece> result;
  const Address end = start + bytes;
  for (auto range = first_ending_after(ranges_, start);
       range != ranges_.end() && range->first < end; ++range) {
    const auto& [first, values] = *range;
    const Address from = std::max(first, start);
    const Address to = std::min(first + values.size(), end);
    result.push_back({from, {values.begin() + (from - first), values.begin() + (to - first)}});
  }
  return result;
}

}  // namespace pinscope::dryrun
