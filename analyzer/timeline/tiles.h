// Exact summaries of each track, at every scale.
//
// At level L, time is cut into columns of 2^L ns, and 256 of them make a tile. A cell has the least
// and the most that a track held in a column, and who held that most. Tiles of many changes are
// stored; any other is swept from the lives when it is asked for, which is bounded work.
#pragma once

#include <functional>
#include <span>

#include "analyzer/timeline/catalog.h"

namespace pinscope::analyzer::timeline {

struct Cell {
  // It lasts until the next cell begins, and the last of a list until the list's end.
  Nanoseconds begin = 0;
  Bytes low = 0;
  Bytes high = 0;
  Bytes reserved = 0;  // the most
  Tick tick = 0;       // when `high` was first held; 0 if nothing changes in the cell
  std::array<Bands, kGroupingNames.size()> bands = {};

  void add(const Catalog& catalog, const Life& life, Tick at, Bytes times);
  // Takes in a later cell.
  void absorb(const Cell& other);
};
using Cells = std::vector<Cell>;

// As differences from one cell to the next; empty if nothing is held. cli/html/page.js reads it
// too.
std::string packed(const Cells& cells);

struct TileId {
  static constexpr int kColumnBits = 8;

  int level = 0;
  std::int64_t place = 0;

  static TileId covering(Nanoseconds end);
  Nanoseconds begin() const { return place << (level + kColumnBits); }
  Nanoseconds end() const { return (place + 1) << (level + kColumnBits); }
  TileId half(int which) const { return {level - 1, 2 * place + which}; }
  auto operator<=>(const TileId&) const = default;
};

// Of each stored tile, its table of tracks.
using TileExtents = std::map<TileId, Extent>;

// Plays the lives, and notes what each wanted track holds.
class Sweep {
 public:
  Sweep(const Catalog& catalog, LifeTree& lives, Clock& clock)
      : catalog_(catalog), lives_(lives), clock_(clock) {}

  // For each of `tracks`. It is quickest for the tile after the last one, with the same tracks.
  std::vector<Cells> cells_in(const TileId& tile, std::span<const TrackId> tracks);
  // The last change before `time`.
  Tick tick_before(Nanoseconds time);

 private:
  struct State {
    Cell now;  // whose `low` is unused
    Cell column;
    bool is_changed = false;
    bool is_at_high = false;  // so `column` does not have its bands yet
    Cells cells;
  };

  void start_at(Tick tick, std::span<const TrackId> tracks);
  void apply(const Change& change, Tick tick, State& state);
  static Cell at_rest(const State& state, Nanoseconds begin);

  const Catalog& catalog_;
  LifeTree& lives_;
  Clock& clock_;
  std::optional<Tick> tick_;
  std::vector<TrackId> tracks_;
  std::vector<State> states_;
  std::vector<std::array<State*, 2>> by_account_;
  std::vector<State*> changed_;
};

TileExtents write_tiles(BlobFile& file, const Catalog& catalog, Sweep& sweep,
                        const std::function<void(double)>& progress);

class Tiles {
 public:
  Tiles(const BlobFile& file, const TileExtents& stored, Sweep& sweep)
      : file_(file), stored_(stored), sweep_(sweep) {}

  std::vector<std::shared_ptr<const Cells>> get(const TileId& tile,
                                                std::span<const TrackId> tracks);

 private:
  const BlobFile& file_;
  const TileExtents& stored_;
  Sweep& sweep_;
  Recent<std::pair<TileId, TrackId>, Cells> recent_{64 << 20};
};

}  // namespace pinscope::analyzer::timeline
