#pragma once

#include <filesystem>

#include "format/stream_writer.h"
#include "format/trace_error.h"

namespace pinscope::cli {

// The launcher's own stream in the trace.
class LauncherStream {
 public:
  explicit LauncherStream(const std::filesystem::path& folder) {
    if (!file_.create(folder.c_str(), format::Writer::launcher)) {
      throw format::TraceError("cannot record in " + folder.string() + ": " + std::strerror(errno));
    }
  }
  ~LauncherStream() {
    lane_.close();
    file_.mark_exit();
    file_.close();
  }
  LauncherStream(const LauncherStream&) = delete;
  LauncherStream& operator=(const LauncherStream&) = delete;

  template <class Record>
  void write(const Record& record) {
    lane_.write_event(file_, record, format::monotonic_us());
  }

  bool survive_fault(const void* address) { return file_.survive_fault(address, lane_.chunk()); }

  format::StreamFile& file() { return file_; }

 private:
  format::StreamFile file_;
  format::Lane lane_;
};

}  // namespace pinscope::cli
