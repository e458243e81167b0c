#include "cli/terminal/page.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "cli/terminal/text.h"
#include "cli/typed_values.h"

namespace pinscope::cli {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Terminal Terminal::of(std::FILE* stream) {
  Terminal terminal;
  if (isatty(fileno(stream)) == 0) return terminal;
  terminal.is_interactive = variable("TERM") != "dumb";
  terminal.has_colour = terminal.is_interactive && variable("NO_COLOR").empty();
  for (const char* name : {"LANG", "LC_CTYPE", "LC_ALL"}) {
    const std::string locale = lower_case(variable(name));
    if (!locale.empty()) terminal.has_unicode = locale.find("utf") != std::string::npos;
  }
  winsize size = {};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col != 0) {
    terminal.width = std::clamp<std::size_t>(size.ws_col, 60, 140);
  }
  return terminal;
}

void Page::put(std::string_view printable_text, Style style) {
  constexpr std::array<std::string_view, 7> kCodes = {"", "1", "2", "36", "32", "1;33", "1;31"};
  if (!terminal_.has_colour || style == Style::plain || printable_text.empty()) {
    text_ += printable_text;
    return;
  }
  text_.append("\x1b[").append(kCodes[static_cast<int>(style)]).append("m");
  text_.append(printable_text).append("\x1b[0m");
}

void Page::end_line() {
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

void Page::line(const Row& spans) {
  for (const Span& span : spans) put(printable(span.text), span.style);
  end_line();
}

void Page::paragraph(const Span& lead, const Span& text, std::optional<std::size_t> indent) {
  const std::string first = printable(lead.text);
  std::size_t used = width_of(first);
  put(first, lead.style);
  std::istringstream words(printable(text.text));
  std::string current;
  for (std::string word; words >> word;) {
    if (!current.empty() && used + width_of(current) + 1 + width_of(word) > terminal_.width) {
      put(std::exchange(current, ""), text.style);
      end_line();
      used = indent.value_or(used);
      text_.append(used, ' ');
    }
    current += (current.empty() ? "" : " ") + word;
  }
  put(current, text.style);
  end_line();
}

void Page::table(const std::vector<Row>& rows, std::string_view alignment) {
  constexpr std::size_t kGap = 2;
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < std::min(row.size(), widths.size()); ++i) {
      widths[i] = std::max(widths[i], width_of(printable(row[i].text)));
    }
  }
  for (const Row& row : rows) {
    std::size_t used = 0;
    for (std::size_t i = 0; i < std::min(row.size(), widths.size()); ++i) {
      if (widths[i] == 0) continue;
      std::string cell = printable(row[i].text);
      const std::size_t padding = widths[i] - width_of(cell);
      used += kGap;
      if (i + 1 == widths.size() && alignment[i] == 'l') {
        cell = cut_to(cell, terminal_.width - std::min(used, terminal_.width - 12));
      }
      text_.append(kGap + (alignment[i] == 'r' ? padding : 0), ' ');
      put(cell, row[i].style);
      text_.append(alignment[i] == 'r' ? 0 : padding, ' ');
      used += widths[i];
    }
    end_line();
  }
}

std::string Page::bar(double fraction, std::size_t width) const {
  constexpr std::array<std::string_view, 8> kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const double cells = std::clamp(fraction, 0.0, 1.0) * static_cast<double>(width);
  if (!terminal_.has_unicode) return std::string(std::lround(cells), '#');
  const auto eighths = static_cast<std::size_t>(std::lround(cells * 8));
  std::string bar;
  for (std::size_t i = 0; i < eighths / 8; ++i) bar += "█";
  return bar.append(kEighths[eighths % 8]);
}

}  // namespace pinscope::cli
