#include "format/stream_reader.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace pinscope::format {

void read_definitions(const StreamIndex& stream,
                      const std::function<void(const DefinitionRecord&)>& visit) {
  DefinitionRecord record;
  for (const ChunkEntry& chunk : stream.definition_chunks()) {
    const std::vector<std::uint8_t> bytes = stream.load(chunk);
    for (Decoder decoder(bytes); decoder.peek() != 0;) {
      decoder.decode(record);
      if (!decoder.failed()) {
        visit(record);
      } else if (!chunk.is_cut()) {
        throw stream.damaged(chunk.payload_offset, "a chunk holds a record that makes no sense");
      }
    }
  }
}

struct EventReader::Cursor {
  const ChunkEntry* chunk = nullptr;
  std::vector<std::uint8_t> bytes;
  Decoder decoder;
  u64 next_sequence = 0;
  u64 time_us = 0;
  Event event;

  static bool later(const std::unique_ptr<Cursor>& a, const std::unique_ptr<Cursor>& b) {
    return a->event.sequence > b->event.sequence;
  }
};

EventReader::EventReader(const StreamIndex& stream, u64 first_sequence)
    : stream_(stream), time_us_(stream.header().monotonic_us) {
  if (!stream.event_chunks().empty() && stream.header().compacted != 0) {
    expected_sequence_ = stream.event_chunks().front().header.first_sequence;
  }
  // Of a series of chunks that began before that event, only the last can reach it.
  std::set<u32> series_begun;
  for (const ChunkEntry& chunk : stream.event_chunks() | std::views::reverse) {
    const u32 series = stream.header().compacted != 0 ? 0 : chunk.header.thread;
    if (chunk.header.first_sequence >= first_sequence || series_begun.insert(series).second)
      chunks_.push_back(&chunk);
  }
  std::ranges::reverse(chunks_);
}

EventReader::~EventReader() = default;

bool EventReader::advance(Cursor& cursor) const {
  Decoder& decoder = cursor.decoder;
  for (std::uint8_t kind = decoder.peek(); kind != 0; kind = decoder.peek()) {
    if (kind == Skip::kKind) {
      Skip skip = {};
      decoder.decode(skip);
      cursor.next_sequence += skip.events;
    } else if (kind == Clock::kKind) {
      Clock clock = {};
      decoder.decode(clock);
      cursor.time_us += clock.elapsed_us;
    } else if (kind == Thread::kKind) {
      Thread thread = {};
      decoder.decode(thread);
      cursor.event.thread = thread.thread;
    } else {
      decoder.decode(cursor.event.record);
      if (decoder.failed()) break;
      cursor.event.sequence = cursor.next_sequence++;
      return true;
    }
  }
  if (decoder.failed() && !cursor.chunk->is_cut()) {
    throw stream_.damaged(cursor.chunk->payload_offset,
                          "a chunk holds a record that makes no sense");
  }
  return false;
}

void EventReader::open_due_chunks() {
  while (next_chunk_ < chunks_.size() &&
         (waiting_.empty() ||
          chunks_[next_chunk_]->header.first_sequence <= waiting_.front()->event.sequence)) {
    auto cursor = std::make_unique<Cursor>();
    cursor->chunk = chunks_[next_chunk_++];
    cursor->bytes = stream_.load(*cursor->chunk);
    cursor->decoder = Decoder(cursor->bytes);
    cursor->next_sequence = cursor->chunk->header.first_sequence;
    cursor->time_us = cursor->chunk->header.first_time_us;
    cursor->event.thread = cursor->chunk->header.thread;
    bytes_read_ += cursor->chunk->bytes_present;
    if (advance(*cursor)) {
      waiting_.push_back(std::move(cursor));
      std::ranges::push_heap(waiting_, Cursor::later);
    }
  }
}

const Event* EventReader::next() {
  if (current_ && !advance(*current_)) current_.reset();
  if (!current_ || current_->event.sequence != expected_sequence_) {
    if (current_) {
      waiting_.push_back(std::move(current_));
      std::ranges::push_heap(waiting_, Cursor::later);
    }
    open_due_chunks();
    if (waiting_.empty()) return nullptr;
    // In a whole file a gap is one event that a dying thread did not finish. In a truncated one it
    // is a lost chunk, and what the other threads did after it would mislead.
    if (stream_.truncated() && waiting_.front()->event.sequence != expected_sequence_) {
      return nullptr;
    }
    std::ranges::pop_heap(waiting_, Cursor::later);
    current_ = std::move(waiting_.back());
    waiting_.pop_back();
  }
  Event& event = current_->event;
  expected_sequence_ = event.sequence + 1;
  // Each thread reads the clock only now and then, so the latest reading of any is the best.
  event.time_us = time_us_ = std::max(time_us_, current_->time_us);
  return &event;
}

}  // namespace pinscope::format
