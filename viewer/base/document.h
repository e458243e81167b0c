// A trace that is being opened, or is open. One that is still being written is read again.
#pragma once

#include <atomic>

#include "analyzer/timeline/opening.h"
#include "viewer/base/worker.h"

namespace pinscope::viewer {

using namespace analyzer::timeline;

class Document {
 public:
  Document(std::string path, std::function<void()> wake);
  ~Document() { is_closing_ = true; }

  const std::string& path() const { return path_; }
  // Null until it has been read.
  const std::shared_ptr<Opened>& opened() const { return opened_; }
  const std::optional<std::string>& error() const { return error_; }
  float progress() const { return progress_; }
  bool is_loading() const { return !opened_ && !error_; }
  bool is_running() const { return opened_ && opened_->is_running; }

  // Call it on each frame. True if opened() has changed, which after the first time needs
  // `follows`.
  bool update(bool follows);

 private:
  using Clock = std::chrono::steady_clock;
  struct Read {
    std::shared_ptr<Opened> opened;
    std::string error;
    Clock::duration took;
  };

  Read read();

  std::string path_;
  std::shared_ptr<Opened> opened_;
  std::optional<std::string> error_;
  std::atomic<float> progress_ = 0;
  std::atomic<bool> is_closing_ = false;
  unsigned wanted_ = 1;
  unsigned taken_ = 0;
  unsigned rereads_ = 0;  // that are still due
  Clock::time_point next_read_;
  Query<unsigned, Read> reads_;
  Worker worker_;
};

}  // namespace pinscope::viewer
