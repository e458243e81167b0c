#include "viewer/base/document.h"

#include "text/printable.h"

namespace pinscope::viewer {

Document::Document(std::string path, std::function<void()> wake)
    : path_(std::move(path)), worker_(std::move(wake)) {}

Document::Read Document::read() {
  const Clock::time_point start = Clock::now();
  Read read;
  try {
    read.opened =
        std::make_shared<Opened>(open_timeline(path_, Caching::of_long_traces, [&](double done) {
          if (is_closing_) throw std::runtime_error("closed");
          progress_ = static_cast<float>(done);
        }));
  } catch (const std::exception& error) {
    read.error = printable(error.what());
  }
  read.took = Clock::now() - start;
  return read;
}

bool Document::update(bool follows) {
  // A read can fail while a job's files are compacted, and its source lines come after its end.
  constexpr unsigned kRereadsAfterRunning = 2;
  if (follows && rereads_ != 0 && taken_ == wanted_ && Clock::now() >= next_read_) ++wanted_;
  const auto answer = reads_.ask(worker_, wanted_, [this] { return read(); });
  if (!answer || answer->key == taken_ || (opened_ && !follows)) return false;

  const Read& read = answer->value;
  taken_ = answer->key;
  // Reading takes at most half of one core.
  next_read_ = Clock::now() + std::max<Clock::duration>(read.took, std::chrono::seconds(1));
  if (read.opened && read.opened->is_running) {
    rereads_ = kRereadsAfterRunning;
  } else if (rereads_ != 0) {
    --rereads_;
  }
  if (!read.opened) {
    if (!opened_ || rereads_ == 0) error_ = read.error;
    return false;
  }
  opened_ = read.opened;
  return true;
}

}  // namespace pinscope::viewer
