#include "format/stream_index.h"

#include <fmt/format.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <memory>

namespace pinscope::format {
namespace {

// Leaves room for a compressed chunk that came out larger than its records.
constexpr std::size_t kMaxPayloadBytes = 2 * kMaxChunkBytes;

std::ifstream open_for_reading(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw TraceError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  }
  return file;
}

std::size_t read_at(std::istream& file, std::uint64_t offset, void* out, std::size_t bytes) {
  file.clear();
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(static_cast<char*>(out), static_cast<std::streamsize>(bytes));
  return static_cast<std::size_t>(file.gcount());
}

}  // namespace

std::optional<StreamIndex> StreamIndex::open(const std::filesystem::path& path) {
  std::ifstream file = open_for_reading(path);
  StreamIndex index;
  index.path_ = path;
  const std::size_t header_bytes = read_at(file, 0, &index.header_, sizeof index.header_);
  if (header_bytes == 0 || index.header_.magic == decltype(kStreamMagic){}) return std::nullopt;
  if (index.header_.magic != kStreamMagic) throw index.damaged(0, "it is not a stream file");
  if (header_bytes < sizeof index.header_) return std::nullopt;
  index.check_header();

  // Taken after the header, as a running job makes the file longer before it says so there.
  const std::uint64_t size = std::filesystem::file_size(path);
  index.truncated_ = size < index.header_.file_bytes;
  index.find_chunks(file, size);
  return index;
}

void StreamIndex::check_header() const {
  if (header_.version > kVersion) {
    throw TraceError(fmt::format("{} has format {}, and this pinscope reads up to {}: upgrade it",
                                 path_.string(), header_.version, kVersion));
  }
  const bool has_checksum = header_.compacted != 0 || header_.checksum != 0;
  if (header_.version == 0 || header_.first_chunk_offset < sizeof header_ ||
      (has_checksum && header_.checksum != checksum_of(header_))) {
    throw damaged(0, "its header is corrupt");
  }
}

void StreamIndex::find_chunks(std::istream& file, std::uint64_t size) {
  for (std::uint64_t offset = header_.first_chunk_offset; offset + sizeof(ChunkHeader) <= size;) {
    ChunkEntry chunk;
    read_at(file, offset, &chunk.header, sizeof chunk.header);
    if (chunk.header.magic == 0 && header_.compacted == 0) {
      offset += kPageBytes;  // claimed by a thread that did not get to write it
      continue;
    }
    if (chunk.header.magic != kChunkMagic || chunk.header.checksum != checksum_of(chunk.header) ||
        chunk.header.payload_bytes > kMaxPayloadBytes) {
      throw damaged(offset, "a chunk's header is corrupt");
    }
    chunk.payload_offset = offset + sizeof chunk.header;
    chunk.bytes_present = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(chunk.header.payload_bytes, size - chunk.payload_offset));
    if (chunk.header.content == ChunkContent::events) event_chunks_.push_back(chunk);
    if (chunk.header.content == ChunkContent::definitions) definition_chunks_.push_back(chunk);
    offset = chunk.payload_offset + chunk.header.payload_bytes;
  }
  std::ranges::stable_sort(event_chunks_, {},
                           [](const ChunkEntry& chunk) { return chunk.header.first_sequence; });
}

std::string StreamIndex::host() const {
  return {header_.host.data(), strnlen(header_.host.data(), header_.host.size())};
}

std::vector<std::uint8_t> StreamIndex::load(const ChunkEntry& chunk) const {
  // The file is not kept open: a trace can have more streams than a process has descriptors.
  std::ifstream file = open_for_reading(path_);
  std::vector<std::uint8_t> stored(chunk.bytes_present);
  if (read_at(file, chunk.payload_offset, stored.data(), stored.size()) != stored.size()) {
    throw TraceError(fmt::format("{} changed while it was being read", path_.string()));
  }
  if (chunk.header.codec == ChunkCodec::raw) return stored;
  if (chunk.header.codec != ChunkCodec::zstd) {
    throw damaged(chunk.payload_offset, "a chunk has an unknown compression");
  }

  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  std::vector<std::uint8_t> records(kMaxChunkBytes + 1);
  ZSTD_inBuffer in = {stored.data(), stored.size(), 0};
  ZSTD_outBuffer out = {records.data(), records.size(), 0};
  const std::size_t remaining = ZSTD_decompressStream(context.get(), &out, &in);
  if (ZSTD_isError(remaining) != 0 || (remaining != 0 && !chunk.is_cut())) {
    throw damaged(chunk.payload_offset, "a chunk's contents are corrupt");
  }
  records.resize(out.pos);
  records.shrink_to_fit();
  return records;
}

TraceError StreamIndex::damaged(std::uint64_t offset, std::string_view what) const {
  return TraceError{fmt::format("{} is damaged at byte {}: {}", path_.string(), offset, what)};
}

}  // namespace pinscope::format
