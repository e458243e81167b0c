// A trace in a temporary folder, written with the real writer.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <filesystem>
#include <fstream>

#include "format/stream_writer.h"
#include "format/trace_folder.h"

namespace pinscope::testing {

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = ::testing::TempDir() + "pinscope-XXXXXX";
    path_ = mkdtemp(name.data());
  }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

template <class Edit>
void edit_header(const std::filesystem::path& path, const Edit& edit) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  format::StreamHeader header;
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  edit(header);
  file.seekp(0);
  file.write(reinterpret_cast<const char*>(&header), sizeof header);
}

// Its events happen in the order in which they are written, whichever process has them.
class ScratchTrace : public ScratchFolder {
 public:
  class Stream {
   public:
    Stream(ScratchTrace& trace, format::Writer writer, std::uint32_t pid, format::u64 fork_token)
        : trace_(trace) {
      const ScratchFolder staging;
      EXPECT_TRUE(file_.create(staging.path().c_str(), writer, fork_token));
      path_ = trace.path() / (std::to_string(trace.streams_.size()) + ".stream");
      std::filesystem::rename(format::stream_paths(staging.path()).front(), path_);
      edit_header(path_, [&](format::StreamHeader& header) {
        header.pid = pid;
        header.monotonic_us = ++trace.time_us_;
      });
    }
    ~Stream() {
      lane_.close();
      file_.close();
    }
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;

    template <class Record>
    Stream& operator<<(const Record& record) {
      lane_.write_event(file_, record, ++trace_.time_us_);
      return *this;
    }

    void exit() {
      edit_header(path_, [&](format::StreamHeader& header) { header.exit_us = ++trace_.time_us_; });
    }

   private:
    ScratchTrace& trace_;
    std::filesystem::path path_;
    format::StreamFile file_;
    format::Lane lane_;
  };

  ScratchTrace() { format::write_marker(path()); }

  Stream& process(std::uint32_t pid, format::u64 fork_token = 0) {
    return streams_.emplace_back(*this, format::Writer::tracer, pid, fork_token);
  }
  Stream& launcher() { return streams_.emplace_back(*this, format::Writer::launcher, 1, 0); }
  void sleep(format::u64 microseconds) { time_us_ += microseconds; }

 private:
  std::deque<Stream> streams_;
  format::u64 time_us_ = 1000;
};

}  // namespace pinscope::testing
