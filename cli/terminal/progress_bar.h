#pragma once

#include <chrono>
#include <string>

#include "cli/terminal/page.h"

namespace pinscope::cli {

// Shows on standard error, if that is a terminal and the work turns out to be long.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label) : label_(std::move(label)) {}
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update(double fraction);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  Terminal terminal_ = Terminal::of(stderr);
  Clock::time_point next_draw_ = Clock::now() + std::chrono::milliseconds(400);
  bool is_shown_ = false;
};

}  // namespace pinscope::cli
