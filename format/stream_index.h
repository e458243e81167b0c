// The header of one stream file, and where its chunks are.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "format/layout.h"
#include "format/trace_error.h"

namespace pinscope::format {

struct ChunkEntry {
  ChunkHeader header;
  std::uint64_t payload_offset = 0;
  std::uint32_t bytes_present = 0;

  bool is_cut() const { return bytes_present < header.payload_bytes; }
};

class StreamIndex {
 public:
  // Empty for a file that never got its header. Throws TraceError for a damaged or newer one.
  static std::optional<StreamIndex> open(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const StreamHeader& header() const { return header_; }
  std::string host() const;
  bool truncated() const { return truncated_; }

  // In the order of their first events.
  const std::vector<ChunkEntry>& event_chunks() const { return event_chunks_; }
  const std::vector<ChunkEntry>& definition_chunks() const { return definition_chunks_; }

  // The chunk's records; of a cut chunk, as many bytes as can be recovered.
  std::vector<std::uint8_t> load(const ChunkEntry& chunk) const;

  TraceError damaged(std::uint64_t offset, std::string_view what) const;

 private:
  void check_header() const;
  void find_chunks(std::istream& file, std::uint64_t size);

  std::filesystem::path path_;
  StreamHeader header_;
  bool truncated_ = false;
  std::vector<ChunkEntry> event_chunks_;
  std::vector<ChunkEntry> definition_chunks_;
};

}  // namespace pinscope::format
