// Puts the events of all streams of a trace into one order.
#pragma once

#include <algorithm>
#include <memory>
#include <queue>
#include <vector>

#include "format/stream_reader.h"
#include "format/trace_folder.h"

namespace pinscope::format {

// For each stream, what to add to its times to get microseconds since the trace began. Streams of
// one host share a clock; hosts are aligned by their wall clocks.
std::vector<std::int64_t> clock_offsets(const Trace& trace);

// Calls, in time order:
//   visitor.begin(stream, time_us)
//   visitor.event(stream, time_us, event)
//   visitor.end(stream, time_us)          after the stream's last event
//   visitor.progress(fraction)            now and then
// A stream is held in memory only between its begin and its end.
template <class Visitor>
void merge_streams(const Trace& trace, Visitor& visitor) {
  struct Source {
    std::unique_ptr<EventReader> reader;
    const Event* event = nullptr;
  };
  using Turn = std::pair<u64, std::size_t>;  // time, stream
  constexpr u64 kEventsPerProgress = 1 << 16;

  const std::vector<std::int64_t> offsets = clock_offsets(trace);
  std::vector<Source> sources(trace.streams.size());
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  u64 total_bytes = 1;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    turns.emplace(trace.streams[i].header().monotonic_us + offsets[i], i);
    for (const ChunkEntry& chunk : trace.streams[i].event_chunks()) {
      total_bytes += chunk.bytes_present;
    }
  }

  u64 events = 0;
  u64 bytes_done = 0;
  while (!turns.empty()) {
    auto [time_us, index] = turns.top();
    turns.pop();
    Source& source = sources[index];
    u64 counted_bytes = source.reader ? source.reader->bytes_read() : 0;
    if (!source.reader) {
      visitor.begin(index, time_us);
      source.reader = std::make_unique<EventReader>(trace.streams[index]);
      source.event = source.reader->next();
    }
    const u64 until = turns.empty() ? UINT64_MAX : turns.top().first;
    for (; source.event != nullptr; source.event = source.reader->next()) {
      time_us = source.event->time_us + offsets[index];
      if (time_us > until) break;
      visitor.event(index, time_us, *source.event);
      if (++events % kEventsPerProgress == 0) {
        const u64 done = bytes_done + source.reader->bytes_read() - counted_bytes;
        visitor.progress(static_cast<double>(done) / static_cast<double>(total_bytes));
      }
    }
    bytes_done += source.reader->bytes_read() - counted_bytes;
    if (source.event != nullptr) {
      turns.emplace(time_us, index);
    } else {
      source.reader.reset();
      visitor.end(index, time_us);
    }
  }
}

}  // namespace pinscope::format
