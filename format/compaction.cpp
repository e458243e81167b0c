#include "format/compaction.h"

#include <fmt/format.h>
#include <zstd.h>

#include <fstream>

#include "format/encoder.h"
#include "format/stream_reader.h"

namespace pinscope::format {
namespace {

constexpr int kCompressionLevel = 3;
// A truncated chunk can be read up to its last whole zstd block, so blocks are kept small.
constexpr std::size_t kFirstBlockBytes = 2048;

class CompressingWriter {
 public:
  explicit CompressingWriter(std::ostream& out) : out_(out), records_(kMaxChunkBytes) {
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  template <class Record>
  void add_definition(const Record& record) {
    make_room(encoded_bound(record), {.content = ChunkContent::definitions});
    put(record);
  }

  template <class Record>
  void add_event(const Event& event, const Record& record) {
    constexpr std::size_t kStampBytes = 3 * encoded_bound(Skip{});
    make_room(
        kStampBytes + encoded_bound(record),
        {.first_sequence = event.sequence, .first_time_us = event.time_us, .thread = event.thread});
    if (event.sequence != sequence_) put(Skip{event.sequence - sequence_});
    if (event.time_us != time_us_) put(Clock{event.time_us - time_us_});
    if (event.thread != thread_) put(Thread{event.thread});
    put(record);
    sequence_ = event.sequence + 1;
    time_us_ = event.time_us;
    thread_ = event.thread;
  }

  void finish_chunk() {
    if (used_ == 0) return;
    std::vector<char> payload(2 * kMaxChunkBytes);
    ZSTD_outBuffer out = {payload.data(), payload.size(), 0};
    ZSTD_CCtx_setPledgedSrcSize(context_.get(), used_);
    for (std::size_t done = 0; done < used_;) {
      const std::size_t bytes = std::min(std::max(kFirstBlockBytes, done / 2), used_ - done);
      ZSTD_inBuffer in = {records_.data() + done, bytes, 0};
      done += bytes;
      const ZSTD_EndDirective directive = done == used_ ? ZSTD_e_end : ZSTD_e_flush;
      if (ZSTD_compressStream2(context_.get(), &out, &in, directive) != 0) {
        throw TraceError("a chunk could not be compressed");
      }
    }
    header_.magic = kChunkMagic;
    header_.codec = ChunkCodec::zstd;
    header_.payload_bytes = static_cast<u32>(out.pos);
    header_.checksum = checksum_of(header_);
    out_.write(reinterpret_cast<const char*>(&header_), sizeof header_);
    out_.write(payload.data(), static_cast<std::streamsize>(out.pos));
    used_ = 0;
  }

 private:
  void make_room(std::size_t bytes, const ChunkHeader& next) {
    if (used_ + bytes > records_.size()) finish_chunk();
    if (used_ != 0) return;
    header_ = next;
    encoder_ = {};
    sequence_ = next.first_sequence;
    time_us_ = next.first_time_us;
    thread_ = next.thread;
  }

  template <class Record>
  void put(const Record& record) {
    used_ = encoder_.encode(records_.data() + used_, record) - records_.data();
  }

  std::ostream& out_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<std::uint8_t> records_;
  std::size_t used_ = 0;
  ChunkHeader header_;
  Encoder encoder_;
  u64 sequence_ = 0;
  u64 time_us_ = 0;
  u32 thread_ = 0;
};

template <class Variant, class Visit>
void visit_known(const Variant& record, const Visit& visit) {
  std::visit(
      [&]<class Record>(const Record& known) {
        if constexpr (std::is_same_v<Record, UnknownRecord>) {
          throw TraceError("the stream has records of a later version, which would be lost");
        } else {
          visit(known);
        }
      },
      record);
}

void write_compacted(const StreamIndex& stream, const std::filesystem::path& path,
                     const std::function<void(double)>& progress) {
  std::ofstream out(path, std::ios::binary);
  out.seekp(sizeof(StreamHeader));
  CompressingWriter writer(out);
  read_definitions(stream, [&](const DefinitionRecord& definition) {
    visit_known(definition, [&](const auto& record) { writer.add_definition(record); });
  });
  writer.finish_chunk();
  EventReader reader(stream);
  while (const Event* event = reader.next()) {
    visit_known(event->record, [&](const auto& record) { writer.add_event(*event, record); });
    if (progress && event->sequence % 65536 == 0) {
      progress(static_cast<double>(reader.bytes_read()) /
               static_cast<double>(stream.header().file_bytes));
    }
  }
  writer.finish_chunk();

  StreamHeader header = stream.header();
  header.compacted = 1;
  header.first_chunk_offset = sizeof header;
  header.file_bytes = static_cast<u64>(out.tellp());
  header.checksum = checksum_of(header);
  out.seekp(0);
  out.write(reinterpret_cast<const char*>(&header), sizeof header);
  out.close();
  if (!out) throw TraceError(fmt::format("cannot write {}: {}", path.string(), strerror(errno)));
}

}  // namespace

void compact(const StreamIndex& stream, const std::function<void(double)>& progress) {
  if (stream.header().compacted != 0 || stream.truncated()) return;
  const std::filesystem::path temporary = stream.path().string() + ".tmp";
  try {
    write_compacted(stream, temporary, progress);
    std::filesystem::rename(temporary, stream.path());
  } catch (const std::exception& error) {
    std::error_code ignored;
    std::filesystem::remove(temporary, ignored);
    throw TraceError(error.what());
  }
}

}  // namespace pinscope::format
