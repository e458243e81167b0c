// A whole trace at any scale: what the viewer and the HTML report draw.
#pragma once

#include "analyzer/replay/replay.h"
#include "analyzer/timeline/recorder.h"

namespace pinscope::analyzer::timeline {

struct TimeRange {
  Nanoseconds begin = 0;
  Nanoseconds end = 0;

  Nanoseconds length() const { return end - begin; }
  bool operator==(const TimeRange&) const = default;
};

// An instant of one track. With a tick, the time is one at which that was its latest change.
struct Cursor {
  TrackId track = kNoTrack;
  Nanoseconds time = 0;
  std::optional<Tick> tick;
  bool operator==(const Cursor&) const = default;
};

// What one track held after one change.
struct LiveSet {
  TrackId track = kNoTrack;
  Tick tick = 0;
  Nanoseconds time = 0;
  Cell totals;
  std::vector<Life> blocks;
  std::vector<Life> segments;
  std::optional<Span> step;
  std::optional<Span> phase;
};

// Its catalog never changes, and any thread may read it. Its queries are for one thread at a time.
// They throw IndexError.
class Timeline {
 public:
  // The file has the recorder's pieces, and gets the rest.
  static std::unique_ptr<Timeline> build(std::unique_ptr<BlobFile> file, Recorder& recorder,
                                         const Job& job, const Report& report,
                                         const Progress& progress = {});

  Timeline(std::unique_ptr<BlobFile> file, Catalog catalog, Directory directory);

  const Catalog& catalog() const { return catalog_; }
  const Directory& directory() const { return directory_; }
  BlobFile& file() { return *file_; }

  // For each track, at most one cell for each of `columns`, with the exact extremes of its time.
  std::vector<Cells> cells(std::span<const TrackId> tracks, const TimeRange& range,
                           std::size_t columns);
  std::vector<Cells> cells_of_tile(std::span<const TrackId> tracks, const TileId& tile);
  std::vector<Stretch> stretches(LaneId lane, const TimeRange& range, Nanoseconds shortest);

  LiveSet at(const Cursor& cursor);
  Cursor highest(TrackId track, const TimeRange& range);
  // The nearest change to what the track has allocated; `tick` itself if there is none nearby.
  Tick neighbour(TrackId track, Tick tick, bool is_later);
  Nanoseconds time_of(Tick tick) { return clock_.time_of(tick); }
  Tick tick_at(Nanoseconds time) { return sweep_.tick_before(time + 1); }

  // Enough around `time` to see it in its context: a few steps, or else all activity.
  TimeRange surroundings(TrackId track, Nanoseconds time);
  std::optional<Span> step_at(TrackId track, Nanoseconds time);
  std::optional<Span> step_beside(TrackId track, Nanoseconds time, bool is_later);

 private:
  void measure_peaks();
  bool is_on(const Life& life, TrackId track) const;
  const std::vector<SpanChunk>* lane_for(TrackId track, LaneKind kind) const;
  std::optional<Span> span_at(TrackId track, LaneKind kind, Nanoseconds time);
  TimeRange passes_around(TrackId track, Nanoseconds time);
  Cells sampled_cells(const Track& track, const TimeRange& range) const;

  std::unique_ptr<BlobFile> file_;
  Catalog catalog_;
  Directory directory_;
  Clock clock_{*file_, directory_.clock};
  LifeTree lives_{*file_, directory_.lives};
  Sweep sweep_{catalog_, lives_, clock_};
  Tiles tiles_{*file_, directory_.tiles, sweep_};
  SpanReader spans_{*file_};
};

}  // namespace pinscope::analyzer::timeline
