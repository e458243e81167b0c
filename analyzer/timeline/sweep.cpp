#include <algorithm>

#include "analyzer/timeline/tiles.h"

namespace pinscope::analyzer::timeline {
namespace {

// Unsigned sums wrap, so this times a size takes it away.
constexpr Bytes kMinusOne = UINT64_MAX;

}  // namespace

Tick Sweep::tick_before(Nanoseconds time) {
  return std::min(clock_.tick_at(time - 1), catalog_.last_tick);
}

void Sweep::start_at(Tick tick, std::span<const TrackId> tracks) {
  tracks_.assign(tracks.begin(), tracks.end());
  states_.assign(tracks.size(), {});
  changed_.clear();
  std::vector<State*> by_track(catalog_.tracks.size());
  for (std::size_t i = 0; i < tracks.size(); ++i) by_track[tracks[i]] = &states_[i];
  by_account_.assign(catalog_.origins.size(), {});
  for (std::size_t account = 0; account < by_account_.size(); ++account) {
    for (const Scale scale : {kWhole, kProcess}) {
      const TrackId track = catalog_.origins[account].tracks[scale];
      if (track != kNoTrack) by_account_[account][scale] = by_track[track];
    }
  }
  lives_.for_each_live(tick, [&](const Life& life) {
    for (State* state : by_account_[index(life.account)]) {
      if (state != nullptr) state->now.add(catalog_, life, tick, 1);
    }
  });
}

Cell Sweep::at_rest(const State& state, Nanoseconds begin) {
  Cell cell = state.now;
  cell.begin = begin;
  cell.low = cell.high;
  // A block's memory is reserved even where the call that reserved it went unseen.
  cell.reserved = std::max(cell.reserved, cell.high);
  return cell;
}

void Sweep::apply(const Change& change, Tick tick, State& state) {
  Cell& now = state.now;
  Cell& column = state.column;
  if (!state.is_changed) {
    state.is_changed = state.is_at_high = true;
    changed_.push_back(&state);
    column.low = column.high = now.high;
    column.reserved = std::max(now.reserved, now.high);
    column.tick = std::max<Tick>(tick - 1, 1);
  }
  const Life& life = *change.life;
  const bool is_new_high = change.kind == Change::born && life.sizes.allocated != 0 &&
                           now.high + life.sizes.allocated > column.high;
  if (state.is_at_high && !is_new_high) column.bands = now.bands;
  state.is_at_high = is_new_high;

  if (change.kind == Change::born) {
    now.add(catalog_, life, tick, 1);
  } else if (change.kind == Change::died) {
    now.add(catalog_, life, tick - 1, kMinusOne);
  } else {
    Bands& roles = now.bands[index(Grouping::role)];
    roles[index(life.role_at(tick - 1))] -= life.sizes.requested;
    roles[index(life.role_at(tick))] += life.sizes.requested;
  }
  if (is_new_high) {
    column.high = now.high;
    column.tick = tick;
  }
  column.low = std::min(column.low, now.high);
  column.reserved = std::max({column.reserved, now.reserved, now.high});
}

std::vector<Cells> Sweep::cells_in(const TileId& tile, std::span<const TrackId> tracks) {
  Tick tick = tick_before(tile.begin());
  // Unset meanwhile, so that a failure leaves nothing to go on from.
  if (std::exchange(tick_, std::nullopt) != tick || !std::ranges::equal(tracks, tracks_))
    start_at(tick, tracks);
  for (State& state : states_) state.cells = {at_rest(state, tile.begin())};

  const Nanoseconds width = Nanoseconds{1} << tile.level;
  for (Nanoseconds begin = tile.begin(); begin < tile.end(); begin += width) {
    for (const Tick last = tick_before(begin + width); tick < last;) {
      const std::uint64_t page = (tick + 1) >> kPageBits;
      const std::vector<Change>& changes = lives_.changes_in(page);
      for (const Tick stop = std::min(last, ((page + 1) << kPageBits) - 1); tick < stop;) {
        const Change& change = changes[++tick - (page << kPageBits)];
        if (change.kind == Change::none) continue;
        for (State* state : by_account_[index(change.life->account)]) {
          if (state != nullptr) apply(change, tick, *state);
        }
      }
    }
    for (State* state : changed_) {
      if (state->is_at_high) state->column.bands = state->now.bands;
      state->is_changed = false;
      state->column.begin = begin;
      if (state->cells.back().begin == begin) state->cells.pop_back();
      state->cells.push_back(state->column);
      if (begin + width < tile.end()) state->cells.push_back(at_rest(*state, begin + width));
    }
    changed_.clear();
  }
  tick_ = tick;

  std::vector<Cells> cells;
  cells.reserve(states_.size());
  for (State& state : states_) cells.push_back(std::move(state.cells));
  return cells;
}

}  // namespace pinscope::analyzer::timeline
