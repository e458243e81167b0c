#include "cli/terminal/progress_bar.h"

#include <fmt/format.h>

#include "cli/output.h"
#include "cli/terminal/text.h"

namespace pinscope::cli {

ProgressBar::~ProgressBar() {
  if (is_shown_) write_to(stderr, "\r\x1b[K");
}

void ProgressBar::update(double fraction) {
  constexpr std::size_t kWidth = 24;
  if (!terminal_.is_interactive || Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + std::chrono::milliseconds(100);
  is_shown_ = true;
  const std::string bar = Page(terminal_).bar(fraction, kWidth);
  write_to(stderr, fmt::format("\r{} [{}{}] {:3.0f}%", label_, bar,
                               std::string(kWidth - width_of(bar), ' '), 100 * fraction));
}

}  // namespace pinscope::cli
