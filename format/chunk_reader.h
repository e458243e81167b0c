// The events of one chunk, with their order, time and thread.
#pragma once

#include "format/decoder.h"
#include "format/stream_index.h"

namespace pinscope::format {

struct Event {
  u64 sequence = 0;
  u64 time_us = 0;
  u32 thread = 0;
  EventRecord record;
};

class ChunkReader {
 public:
  ChunkReader(const StreamIndex& stream, const ChunkEntry& chunk);
  ChunkReader(const ChunkReader&) = delete;
  ChunkReader& operator=(const ChunkReader&) = delete;

  // Puts the next one into `event`. False at the end; throws TraceError at damage.
  bool advance() {
    if (until_stamp_ == 0 || decoder_.peek() <= Thread::kKind) [[unlikely]] {
      if (!reach_a_record()) return false;
    }
    --until_stamp_;
    decoder_.decode(event.record);
    event.sequence = next_sequence_++;
    return !decoder_.failed() || refuse_unless_cut();
  }

  // Hands on the records of the frequent kinds that come next with the same time and thread. Most
  // events take this way, which is what makes reading fast. Returns how many.
  template <class Visit>
  u64 read_run(const Visit& visit) {
    const auto take = [&](auto record) __attribute__((always_inline)) {
      decoder_.decode(record);
      if (!decoder_.failed()) visit(record);
      return !decoder_.failed();
    };
    u64 count = 0;
    for (const u64 most = until_stamp_; count != most; ++count) {
      bool has_read = false;
      switch (decoder_.peek()) {
#define PINSCOPE_FREQUENT(Record) \
  case Record::kKind:             \
    has_read = take(Record{});    \
    break;
        PINSCOPE_FREQUENT(CpuAlloc)
        PINSCOPE_FREQUENT(DeviceAlloc)
        PINSCOPE_FREQUENT(Free)
        PINSCOPE_FREQUENT(NodeOutput)
        PINSCOPE_FREQUENT(Save)
        PINSCOPE_FREQUENT(SaveView)
        PINSCOPE_FREQUENT(NodeBegin)
        PINSCOPE_FREQUENT(NodeEnd)
        PINSCOPE_FREQUENT(NodeFree)
#undef PINSCOPE_FREQUENT
        default:
          break;
      }
      if (!has_read) break;
    }
    until_stamp_ -= count;
    next_sequence_ += count;
    return count;
  }

  // Its thread has ended, and will add nothing.
  bool is_sealed() const { return !bytes_.empty() && bytes_.back() == kSeal; }

  Event event;

 private:
  bool reach_a_record();
  bool read_stamp(Decoder& from);
  void find_next_stamp();
  bool start_slice();
  bool refuse_unless_cut() const;

  const StreamIndex& stream_;
  const ChunkEntry& chunk_;
  std::vector<std::uint8_t> bytes_;
  std::size_t next_slice_ = 0;
  Decoder decoder_;
  Decoder stamps_;
  u64 until_stamp_ = UINT64_MAX;  // records
  u64 next_sequence_;
};

}  // namespace pinscope::format
