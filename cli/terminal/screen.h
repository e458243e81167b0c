// The whole terminal, for as long as this lives. It is put back as it was, also after Ctrl-C.
#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>

namespace pinscope::cli {

class Screen {
 public:
  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  std::size_t rows() const;
  void show(std::string_view lines);
  // None at the deadline, or when the terminal has changed. A request to end is 'q'.
  std::optional<char> wait_for_key(std::chrono::steady_clock::time_point deadline);

 private:
  void enter();
  void leave();

  std::optional<termios> settings_;  // none if the input is no terminal
  sigset_t old_mask_ = {};
  int signals_ = -1;
};

}  // namespace pinscope::cli
