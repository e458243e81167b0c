#include "analyzer/history/history.h"

#include <algorithm>
#include <bit>

#include "analyzer/history/witness.h"

namespace pinscope::analyzer {
namespace {

// Sorted, with those that touch joined.
std::vector<TickRange> merged(std::vector<TickRange> ranges) {
  std::ranges::sort(ranges, {}, &TickRange::begin);
  std::vector<TickRange> out;
  for (const TickRange& range : ranges) {
    if (!out.empty() && range.begin <= out.back().end) {
      out.back().end = std::max(out.back().end, range.end);
    } else {
      out.push_back(range);
    }
  }
  return out;
}

}  // namespace

void History::retire(Ledger& ledger, BlockId id, Microseconds time) {
  const Block& block = ledger[id];
  const Instant died = {ledger.next_tick(), time};
  if (block.accounts[kWhole] != AccountId::none) {
    BlockLife& life = blocks.emplace_back(block, died);
    if (block.state.is_saved) life.saved_until = died.tick;
    if (witness != nullptr) witness->block_ended(life);
  }
  ledger.remove(id);
}

void History::retire(const SegmentLife& segment) {
  segments.push_back(segment);
  if (witness != nullptr) witness->segment_ended(segment);
}

void History::thin(std::span<const Tick> anchors, std::size_t reach) {
  const auto window_at = [&](std::size_t place) {
    return TickRange{place < reach ? 0 : blocks[place - reach].died.tick,
                     place + reach < blocks.size() ? blocks[place + reach].died.tick : UINT64_MAX};
  };
  std::vector<TickRange> windows = {window_at(0), window_at(blocks.size())};
  for (const Tick anchor : anchors) {
    const auto after = std::ranges::partition_point(
        blocks, [&](const BlockLife& life) { return life.died.tick < anchor; });
    windows.push_back(window_at(after - blocks.begin()));
  }
  windows = merged(std::move(windows));
  for (std::size_t i = 1; i < windows.size(); ++i) {
    gaps_.push_back({windows[i - 1].end, windows[i].begin});
  }
  gaps_ = merged(std::move(gaps_));

  const auto is_outside = [&](Tick begin, Tick end) {
    return std::ranges::none_of(windows, [&](const TickRange& window) {
      return begin <= window.end && window.begin < end;
    });
  };
  std::erase_if(blocks, [&](const BlockLife& life) {
    // A prediction for a loader needs each batch in turn.
    const bool is_delivered = life.left_slot != 0 && life.space != Space::device &&
                              life.batch_serial != 0 && life.batch_serial <= kMaxBatches;
    return !is_delivered && is_outside(life.born, life.died.tick);
  });
  std::erase_if(saves, [&](const SaveLife& save) { return is_outside(save.saved, save.released); });
  std::erase_if(segments, [&](const SegmentLife& segment) {
    return is_outside(segment.born.tick, segment.died.tick);
  });
  // Thinning seldom is quicker, but takes more memory.
  constexpr std::size_t kModestGrowth = 1 << 18;
  const std::size_t kept = blocks.size();
  thin_at_ = std::max(thin_at_, kept + std::max(kept / 2, std::min(2 * kept, kModestGrowth)));
  // Now is when the fewest must be moved. Pages that stay untouched cost nothing.
  if (blocks.capacity() < thin_at_ + thin_at_ / 8) blocks.reserve(2 * thin_at_);
}

bool History::is_exact_at(Tick tick) const {
  return std::ranges::none_of(
      gaps_, [&](const TickRange& gap) { return gap.begin < tick && tick < gap.end; });
}

void add_beat(std::vector<Beat>& beats, const Beat& beat, Keep keep) {
  constexpr std::uint64_t kMaxBeats = 1 << 14;
  if (keep == Keep::windows && beat.number > kMaxBeats) {
    const std::uint64_t stride = std::bit_floor(beat.number / kMaxBeats) * 2;
    const auto is_off_stride = [&](const Beat& old) { return old.number % stride != 0; };
    if (beats.size() >= kMaxBeats) std::erase_if(beats, is_off_stride);
    if (!beats.empty() && is_off_stride(beats.back())) beats.pop_back();
  }
  beats.push_back(beat);
}

}  // namespace pinscope::analyzer
