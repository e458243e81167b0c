#include "format/compaction.h"

#include <fcntl.h>

#include <map>
#include <ranges>

#include "format/compacted_writer.h"
#include "format/stream_reader.h"
#include "format/stream_writer.h"

namespace pinscope::format {
namespace fs = std::filesystem;
namespace {

// Returns the sequence number that follows those that were read.
u64 copy_events(const StreamIndex& stream, const Compaction& how, u64 first, CompactedWriter& out) {
  const WriteEvent write = [&](const Event& event) { out.add(event); };
  double total = 1;
  for (const ChunkEntry& chunk : stream.event_chunks()) total += chunk.bytes_present;
  const u64 now = monotonic_us();
  EventReader reader(stream, first);
  u64 next = first;
  while (const Event* event = reader.next()) {
    if (how.is_running && stream.lacks_events(next, event->sequence) &&
        event->time_us + kLatestEventUs > now) {
      break;
    }
    how.filter ? how.filter(*event, write) : out.add(*event);
    next = event->sequence + 1;
    if (how.progress && next % 65536 == 0)
      how.progress(static_cast<double>(reader.bytes_read()) / total);
  }
  return stream.past() ? std::max(next, stream.past()->end_sequence) : next;
}

// Adds to what `header` says that the file has. The header goes in last, and makes it count.
u64 write_compacted(const StreamIndex& stream, const Compaction& how, const fs::path& path,
                    const std::optional<StreamHeader>& before) {
  const File file(path, O_WRONLY | (before ? 0 : O_CREAT | O_TRUNC));
  CompactedWriter writer(file, before ? before->file_bytes : sizeof(StreamHeader));
  StreamHeader header = stream.header();
  header.end_sequence = copy_events(stream, how, before ? before->end_sequence : 0, writer);
  if (!how.is_running) read_definitions(stream, [&](const auto& each) { writer.add(each); });
  header.version = kVersion;
  header.compacted = 1;
  header.has_past = 0;
  header.first_chunk_offset = sizeof header;
  header.file_bytes = writer.finish();
  header.checksum = checksum_of(header);
  file.resize(header.file_bytes);
  file.write(0, &header, sizeof header);
  return header.end_sequence;
}

bool is_sealed_before(const StreamIndex& stream, const ChunkEntry& chunk, u64 sequence) {
  ChunkReader reader(stream, chunk);
  if (!reader.is_sealed()) return false;
  // The seal may have been read after records that came later than it.
  ChunkReader again(stream, chunk);
  while (again.advance()) {
    if (again.event.sequence >= sequence) return false;
  }
  return true;
}

void give_up_chunks_before(const StreamIndex& stream, u64 sequence) {
  const File file(stream.path(), O_WRONLY);
  constexpr u32 kYes = 1;
  file.write(offsetof(StreamHeader, has_past), &kYes, sizeof kYes);
  std::map<u32, u64> next_of_thread;
  for (const ChunkEntry& chunk : stream.event_chunks() | std::views::reverse) {
    if (!chunk.is_raw()) continue;
    const auto [next, is_last] = next_of_thread.try_emplace(chunk.header.thread);
    const bool is_done =
        is_last ? is_sealed_before(stream, chunk, sequence) : next->second <= sequence;
    next->second = chunk.header.first_sequence;
    if (is_done)
      file.punch(chunk.payload_offset - sizeof chunk.header,
                 sizeof chunk.header + chunk.header.payload_bytes);
  }
}

}  // namespace

void compact(const StreamIndex& stream, const Compaction& how) {
  if ((stream.header().compacted != 0 && !how.filter) || stream.truncated()) return;
  const fs::path past = past_path(stream.path());
  const fs::path temporary = stream.path().string() + ".tmp";
  const bool appends = stream.past() && !how.filter;
  try {
    const fs::path& written = appends ? past : temporary;
    const u64 end = write_compacted(stream, how, written, appends ? stream.past() : std::nullopt);
    fs::rename(written, how.is_running ? past : stream.path());
    if (how.is_running) return give_up_chunks_before(stream, end);
    fs::remove(past);
  } catch (const std::exception& error) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw TraceError(error.what());
  }
}

}  // namespace pinscope::format
