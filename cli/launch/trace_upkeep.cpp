#include "cli/launch/trace_upkeep.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>

#include "analyzer/model/parallel.h"
#include "analyzer/model/quantities.h"
#include "analyzer/thinning/thinning.h"
#include "cli/output.h"
#include "cli/sampling/process_tree.h"
#include "cli/terminal/progress_bar.h"
#include "format/compaction.h"

namespace pinscope::cli {
namespace {

// Its header and chunks are final only if it is read after its process has ended.
void compact_as_it_is_now(const format::StreamIndex& seen, format::Compaction how) {
  how.is_running = is_running(seen);
  if (const auto stream = format::StreamIndex::open(seen.path())) format::compact(*stream, how);
}

std::uint64_t bytes_on_disk(const std::filesystem::path& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 ? status.st_blocks * 512 : 0;
}

std::uint64_t bytes_in(const std::filesystem::path& folder) {
  std::uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    bytes += bytes_on_disk(entry.path());
  return bytes;
}

std::uint64_t compacted_bytes_in(const std::filesystem::path& folder) {
  std::uint64_t bytes = 0;
  for (const format::StreamIndex& stream : format::open_trace(folder).streams) {
    const bool is_compacted = stream.header().compacted != 0;
    bytes += bytes_on_disk(is_compacted ? stream.path() : format::past_path(stream.path()));
  }
  return bytes;
}

}  // namespace

// A process that the job left running may still write to its stream. One in a container has another
// id here, and only its lock tells.
bool is_running(const format::StreamIndex& stream) {
  const format::StreamHeader& header = stream.header();
  if (header.compacted != 0) return false;
  std::array<char, sizeof(format::StreamHeader::host)> host = {};
  gethostname(host.data(), host.size() - 1);
  const bool is_this_one = header.pid == static_cast<std::uint32_t>(getpid());
  return stream.host() != host.data() ||
         (is_this_one ? header.exit_us == 0 : !!read_status(header.pid)) ||
         format::File(stream.path(), O_RDONLY).has_a_writer();
}

void compact_streams(const std::filesystem::path& folder) {
  const format::Trace trace = format::open_trace(folder);
  ProgressBar bar("compacting");
  std::mutex drawing;
  double total = 0;
  double done = 0;
  for (const auto& stream : trace.streams) total += static_cast<double>(stream.header().file_bytes);
  analyzer::for_each_in_parallel(trace.streams.size(), [&](std::size_t i) {
    const format::StreamIndex& stream = trace.streams[i];
    double counted = 0;
    const auto progress = [&](double part) {
      const std::scoped_lock lock(drawing);
      done +=
          (part - std::exchange(counted, part)) * static_cast<double>(stream.header().file_bytes);
      bar.update(done / total);
    };
    if (!is_running(stream)) compact_as_it_is_now(stream, {.progress = progress});
    progress(1);
  });
}

SizeKeeper::SizeKeeper(std::filesystem::path folder, std::uint64_t limit)
    : folder_(std::move(folder)), limit_(limit), thread_([this](const std::stop_token& stop) {
        try {
          keep(stop);
        } catch (const std::exception& error) {
          say(fmt::format("the trace is no longer kept within --max-size: {}", error.what()));
        }
      }) {}

// At its fullest the folder has a half from before, a quarter that is being written in its place,
// and what the job adds meanwhile.
void SizeKeeper::keep(const std::stop_token& stop) const {
  std::uint64_t compact_at = limit_ / 8;
  std::uint64_t thin_at = limit_ * 2 / 5;
  bool has_warned = false;
  const auto compact_all = [&] {
    if (const std::uint64_t bytes = bytes_in(folder_);
        bytes > limit_ && !std::exchange(has_warned, true)) {
      say(
          fmt::format("the trace has reached {}, beyond --max-size: the job records faster than it "
                      "can be thinned, or too much is live",
                      analyzer::human_bytes(bytes)));
    }
    for (const format::StreamIndex& stream : format::open_trace(folder_).streams) {
      if (stream.header().compacted == 0) compact_as_it_is_now(stream, {});
    }
    return compacted_bytes_in(folder_);
  };
  for (; !stop.stop_requested(); usleep(50'000)) {
    if (bytes_in(folder_) < compact_at) continue;
    if (const std::uint64_t bytes = compact_all(); bytes > thin_at) {
      const double share = static_cast<double>(limit_) / 5 / static_cast<double>(bytes);
      analyzer::thin_trace(format::open_trace(folder_), share);
      // Where little could go, it is not tried again at once.
      thin_at = std::max(limit_ * 2 / 5, compacted_bytes_in(folder_) * 5 / 4);
      compact_all();
    }
    compact_at = bytes_in(folder_) + limit_ / 8;
  }
}

}  // namespace pinscope::cli
