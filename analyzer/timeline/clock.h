// Places each of the ledger's changes on the time axis.
//
// The tracer reads the clock only now and then. The changes between two readings keep their order,
// and are spread evenly over the time that they can have taken, so that zooming in parts them.
#pragma once

#include <vector>

#include "analyzer/ledger/block.h"
#include "analyzer/timeline/blobs.h"
#include "analyzer/timeline/recent.h"

namespace pinscope::analyzer::timeline {

using Nanoseconds = std::int64_t;

// How old the time of a frequent event can be. See docs/trace-format.md.
inline constexpr Microseconds kOldestReading = 200;

// The changes that share one reading.
struct Reading {
  Tick first = 0;
  Tick count = 0;
  Nanoseconds time = 0;
  Nanoseconds spread = 0;

  Nanoseconds time_of(Tick tick) const {
    return count == 0 ? time : time + static_cast<Nanoseconds>((tick - first) * spread / count);
  }
};

struct ClockChunk {
  Tick first = 0;
  Nanoseconds time = 0;
  Extent extent;
};

class ClockWriter {
 public:
  explicit ClockWriter(BlobFile& file) : file_(file) {}

  // Every change up to `now.tick` came before `now.time`. Returns the reading that this ends.
  Reading advance(const Instant& now);
  // In a trace with no times at all, each change is given a microsecond.
  Reading finish(Tick last);
  std::vector<ClockChunk> take_chunks() { return std::move(chunks_); }

 private:
  Reading close(Tick last, Nanoseconds spread);
  void flush();

  BlobFile& file_;
  Instant open_;
  Reading previous_;
  Packer packer_;
  std::vector<ClockChunk> chunks_;
};

class Clock {
 public:
  Clock(const BlobFile& file, const std::vector<ClockChunk>& chunks)
      : file_(file), chunks_(chunks) {}

  Nanoseconds time_of(Tick tick);
  // The last change at or before `time`, or 0.
  Tick tick_at(Nanoseconds time);

 private:
  const std::vector<Reading>& readings(std::size_t chunk);

  const BlobFile& file_;
  const std::vector<ClockChunk>& chunks_;
  Recent<std::size_t, std::vector<Reading>> recent_{8 << 20};
};

}  // namespace pinscope::analyzer::timeline
