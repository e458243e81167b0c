#include "cli/terminal/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace pinscope::cli {
namespace {

// A terminal that has gone is noticed by its signal.
void send(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace

Screen::Screen() {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGTSTP})
    sigaddset(&wanted, number);
  sigprocmask(SIG_BLOCK, &wanted, &old_mask_);
  signals_ = signalfd(-1, &wanted, SFD_CLOEXEC);
  if (termios settings = {}; tcgetattr(STDIN_FILENO, &settings) == 0) settings_ = settings;
  enter();
}

Screen::~Screen() {
  leave();
  close(signals_);
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

void Screen::enter() {
  if (settings_) {
    termios keys = *settings_;
    keys.c_lflag &= ~(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  }
  // The alternate screen, with no cursor and no wrapping.
  send("\x1b[?1049h\x1b[?25l\x1b[?7l");
}

void Screen::leave() {
  send("\x1b[?7h\x1b[?25h\x1b[?1049l");
  if (settings_) tcsetattr(STDIN_FILENO, TCSANOW, &*settings_);
}

std::size_t Screen::rows() const {
  winsize size = {};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row != 0 ? size.ws_row : 24;
}

void Screen::show(std::string_view lines) {
  // Each line is drawn over the old one, as clearing first would flicker over SSH.
  std::string out = "\x1b[H";
  for (std::size_t row = 0, most = rows(); row < most && !lines.empty(); ++row) {
    const std::size_t end = std::min(lines.find('\n'), lines.size());
    out.append(row == 0 ? "" : "\n").append(lines.substr(0, end)).append("\x1b[K");
    lines.remove_prefix(std::min(end + 1, lines.size()));
  }
  send(out + "\x1b[J");
}

std::optional<char> Screen::wait_for_key(std::chrono::steady_clock::time_point deadline) {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  std::array<pollfd, 2> sources = {{{signals_, POLLIN}, {settings_ ? STDIN_FILENO : -1, POLLIN}}};
  if (poll(sources.data(), sources.size(), std::max<int>(left.count(), 0)) <= 0)
    return std::nullopt;
  if (sources[0].revents == 0) {
    char key = 'q';
    return read(STDIN_FILENO, &key, 1) == 1 ? key : 'q';
  }
  signalfd_siginfo caught = {};
  if (read(signals_, &caught, sizeof caught) != sizeof caught || caught.ssi_signo == SIGWINCH)
    return std::nullopt;
  if (caught.ssi_signo != SIGTSTP) return 'q';
  leave();
  raise(SIGSTOP);
  enter();
  return std::nullopt;
}

}  // namespace pinscope::cli
