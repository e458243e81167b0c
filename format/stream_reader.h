// Reads one stream: its definitions, and its events in the order in which they happened.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "format/decoder.h"
#include "format/stream_index.h"

namespace pinscope::format {

struct Event {
  u64 sequence = 0;
  u64 time_us = 0;
  u32 thread = 0;
  EventRecord record;
};

void read_definitions(const StreamIndex& stream,
                      const std::function<void(const DefinitionRecord&)>& visit);

// Merges the threads' chunks, holding only those that overlap the current event.
class EventReader {
 public:
  // Events before `first_sequence` may be left out; the caller skips those that are not.
  explicit EventReader(const StreamIndex& stream, u64 first_sequence = 0);
  ~EventReader();

  // The event and its text are valid until the next call. Null at the end.
  const Event* next();

  u64 bytes_read() const { return bytes_read_; }

 private:
  struct Cursor;

  bool advance(Cursor& cursor) const;
  void open_due_chunks();

  const StreamIndex& stream_;
  std::vector<const ChunkEntry*> chunks_;
  std::size_t next_chunk_ = 0;
  std::vector<std::unique_ptr<Cursor>> waiting_;  // a heap, with the earliest event on top
  std::unique_ptr<Cursor> current_;
  u64 expected_sequence_ = 0;
  u64 time_us_;
  u64 bytes_read_ = 0;
};

}  // namespace pinscope::format
