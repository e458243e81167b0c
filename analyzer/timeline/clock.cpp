#include "analyzer/timeline/clock.h"

#include <algorithm>

namespace pinscope::analyzer::timeline {
namespace {

constexpr std::size_t kClockChunkBytes = 4096;

}  // namespace

Reading ClockWriter::close(Tick last, Nanoseconds spread) {
  const Reading reading = {open_.tick + 1, last - open_.tick,
                           static_cast<Nanoseconds>(open_.time) * 1000, spread};
  if (reading.count == 0) return reading;
  if (packer_.bytes().empty()) {
    chunks_.push_back({reading.first, reading.time});
    previous_ = reading;
  }
  packer_.put(reading.count);
  packer_.put((reading.time - previous_.time) / 1000);
  packer_.put(reading.spread / 1000);
  previous_ = reading;
  if (packer_.bytes().size() >= kClockChunkBytes) flush();
  return reading;
}

void ClockWriter::flush() {
  if (packer_.bytes().empty()) return;
  chunks_.back().extent = file_.append(packer_.bytes());
  packer_.bytes().clear();
}

Reading ClockWriter::advance(const Instant& now) {
  const Reading reading = close(now.tick, std::min(now.time - open_.time, kOldestReading) * 1000);
  open_ = now;
  return reading;
}

Reading ClockWriter::finish(Tick last) {
  const Tick count = last - open_.tick;
  const Reading reading =
      close(last, (open_.time == 0 ? count : std::min(count, kOldestReading)) * 1000);
  flush();
  return reading;
}

const std::vector<Reading>& Clock::readings(std::size_t chunk) {
  if (const auto known = recent_.find(chunk)) return *known;
  std::vector<Reading> all;
  Reading reading = {chunks_[chunk].first, 0, chunks_[chunk].time};
  for (Unpacker in(file_.read(chunks_[chunk].extent)); in.has_more();) {
    reading.first += reading.count;
    in.get(reading.count);
    reading.time += static_cast<Nanoseconds>(in.get()) * 1000;
    reading.spread = static_cast<Nanoseconds>(in.get()) * 1000;
    all.push_back(reading);
  }
  const std::size_t bytes = all.capacity() * sizeof(Reading);
  return *recent_.add(chunk, std::move(all), bytes);
}

Nanoseconds Clock::time_of(Tick tick) {
  const auto chunk = std::ranges::upper_bound(chunks_, tick, {}, &ClockChunk::first);
  if (chunk == chunks_.begin()) return 0;
  const std::vector<Reading>& all = readings(chunk - chunks_.begin() - 1);
  const Reading& reading = *std::prev(std::ranges::upper_bound(all, tick, {}, &Reading::first));
  return reading.time_of(std::min(tick, reading.first + reading.count));
}

Tick Clock::tick_at(Nanoseconds time) {
  const auto chunk = std::ranges::upper_bound(chunks_, time, {}, &ClockChunk::time);
  if (chunk == chunks_.begin()) return 0;
  const std::vector<Reading>& all = readings(chunk - chunks_.begin() - 1);
  const Reading& reading = *std::prev(std::ranges::upper_bound(all, time, {}, &Reading::time));
  const Nanoseconds into = time - reading.time;
  if (into >= reading.spread) return reading.first + reading.count - 1;
  // The inverse of time_of(), which rounds down.
  return reading.first + ((into + 1) * reading.count - 1) / reading.spread;
}

}  // namespace pinscope::analyzer::timeline
