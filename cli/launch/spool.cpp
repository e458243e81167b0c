#include "cli/launch/spool.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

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

}  // namespace

fs::path folder_to_record_in(const fs::path& trace) {
  if (!refuses_shared_mappings(trace / format::kMarkerName)) return trace;
  std::string spool = fs::temp_directory_path() / "pinscope-XXXXXX";
  if (mkdtemp(spool.data()) == nullptr) return trace;
  format::write_marker(spool);
  say(fmt::format("{} allows no shared mappings, so the trace is in {} until the job ends",
                  trace.string(), spool));
  return spool;
}

void move_streams(const fs::path& spool, const fs::path& trace) {
  for (const fs::path& stream : format::stream_paths(spool)) {
    for (const fs::path& file : {format::past_path(stream), stream}) {
      if (fs::exists(file)) fs::copy_file(file, trace / file.filename());
    }
  }
  fs::remove_all(spool);
}

}  // namespace pinscope::cli
