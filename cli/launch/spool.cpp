#include "cli/launch/spool.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <ranges>

#include "cli/launch/trace_upkeep.h"
#include "cli/output.h"
#include "format/trace_folder.h"

namespace pinscope::cli {
namespace fs = std::filesystem;
namespace {

bool refuses_shared_mappings(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return false;
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  close(descriptor);
  if (page != MAP_FAILED) munmap(page, 1);
  return page == MAP_FAILED;
}

bool is_on_a_network(const fs::path& folder) {
  // NFS, Lustre, GPFS, BeeGFS, Ceph, SMB in three versions, AFS, PanFS, WekaFS, 9P and FUSE.
  constexpr std::array<std::uint32_t, 13> kTypes = {
      0x6969,     0x0bd00bd0, 0x47504653, 0x19830326, 0x00c36400, 0x517b,    0xff534d42,
      0xfe534d42, 0x5346414f, 0xaad7aaea, 0x18031977, 0x01021997, 0x65735546};
  struct statfs status = {};
  return statfs(folder.c_str(), &status) == 0 &&
         std::ranges::count(kTypes, static_cast<std::uint32_t>(status.f_type)) != 0;
}

// A reader of the trace sees the old copy until the new one is whole.
void copy_whole(const fs::path& file, const fs::path& trace) {
  const fs::path copy = trace / ("." + file.filename().string());
  std::error_code error;
  if (fs::copy_file(file, copy, fs::copy_options::overwrite_existing, error))
    return fs::rename(copy, trace / file.filename());
  fs::remove(copy);
  throw std::runtime_error(error.message());
}

}  // namespace

fs::path folder_to_record_in(const fs::path& trace) {
  const bool is_unmappable = refuses_shared_mappings(trace / format::kMarkerName);
  if (!is_unmappable && !is_on_a_network(trace)) return trace;
  for (const fs::path& parent : {fs::temp_directory_path(), fs::path("/tmp")}) {
    std::string spool = parent / "pinscope-XXXXXX";
    if (is_on_a_network(parent) || mkdtemp(spool.data()) == nullptr) continue;
    format::write_marker(spool);
    say(fmt::format("{} {}, so the job is recorded in {} and copied there", trace.string(),
                    is_unmappable ? "allows no shared mappings" : "is on a network file system",
                    spool));
    return spool;
  }
  return trace;
}

Mirror::Mirror(fs::path spool, fs::path trace)
    : spool_(std::move(spool)),
      trace_(std::move(trace)),
      thread_([this](const std::stop_token& stop) {
        constexpr int kNapsBetweenCopies = 40;
        for (int nap = 0; !stop.stop_requested(); ++nap, usleep(50'000)) {
          if (nap % kNapsBetweenCopies == 0) copy_changes();
        }
      }) {}

void Mirror::copy_changes() {
  try {
    for (const fs::path& stream : format::stream_paths(spool_))
      copy_stream(stream, streams_[stream]);
  } catch (const std::exception&) {
    return;  // the last copy says so, if the trace is still at its quota then
  }
}

void Mirror::copy_stream(const fs::path& stream, Copied& copied) const {
  if (copied.is_final) return;
  const std::optional<format::StreamIndex> seen = format::StreamIndex::open(stream);
  if (!seen) return;
  const bool has_ended = !is_running(*seen);
  if (seen->header().compacted != 0) {
    copy_whole(stream, trace_);
    fs::remove(format::past_path(trace_ / stream.filename()));
    copied.is_final = true;
    return;
  }
  // Read again, as its chunks are final only from its process's end.
  const std::optional<format::StreamIndex> now =
      has_ended ? format::StreamIndex::open(stream) : seen;
  if (!now || now->header().compacted != 0) return;
  const format::File from(stream, O_RDONLY);
  const format::File to(trace_ / stream.filename(), O_WRONLY | O_CREAT);
  if (now->past() && now->past()->file_bytes != copied.past_bytes) {
    // --max-size has moved chunks to the past. The copy gives up theirs too.
    copy_whole(format::past_path(stream), trace_);
    copied = {.past_bytes = now->past()->file_bytes};
    to.resize(format::kPageBytes);
  }
  to.resize(from.size());
  std::vector<char> bytes;
  for (const std::vector<format::ChunkEntry>* chunks :
       {&now->definition_chunks(), &now->event_chunks()}) {
    // A chunk is finished once its writer has begun another.
    std::set<std::uint32_t> writers;
    for (const format::ChunkEntry& chunk : *chunks | std::views::reverse) {
      const bool is_finished =
          !writers.insert(chunks == &now->event_chunks() ? chunk.header.thread : 0).second;
      const std::uint64_t offset = chunk.payload_offset - sizeof chunk.header;
      if (chunk.is_in_past || copied.finished_chunks.contains(offset)) continue;
      bytes.resize(sizeof chunk.header + chunk.bytes_present);
      to.write(offset, bytes.data(), from.read(offset, bytes.data(), bytes.size()));
      if (is_finished) copied.finished_chunks.insert(offset);
    }
  }
  to.write(0, &now->header(), sizeof(format::StreamHeader));
  copied.is_final = has_ended && !now->past();
}

void move_streams(const fs::path& spool, const fs::path& trace) {
  for (const fs::path& stream : format::stream_paths(spool)) {
    const fs::path past = format::past_path(stream);
    if (fs::exists(past)) copy_whole(past, trace);
    copy_whole(stream, trace);
    if (!fs::exists(past)) fs::remove(trace / past.filename());
  }
  fs::remove_all(spool);
}

}  // namespace pinscope::cli
