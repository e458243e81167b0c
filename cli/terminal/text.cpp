#include "cli/terminal/text.h"

#include <algorithm>

#include "text/utf8.h"

namespace pinscope::cli {
namespace {

std::size_t columns_of(char32_t c) {
  if (c >= 0x300 && c < 0x370) return 0;
  const bool is_wide = (c >= 0x1100 && c < 0x1160) || (c >= 0x2e80 && c < 0xa4d0) ||
                       (c >= 0xac00 && c < 0xd7a4) || (c >= 0xff00 && c <= 0xff60) || c >= 0x1f300;
  return is_wide ? 2 : 1;
}

}  // namespace

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character c = first_character(text);
    width += columns_of(c.code);
    text.remove_prefix(c.bytes);
  }
  return width;
}

std::string cut_to(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  std::size_t end = 0;
  for (std::size_t used = 3; end < text.size();) {
    const Character c = first_character(text.substr(end));
    used += columns_of(c.code);
    if (used > width) break;
    end += c.bytes;
  }
  return std::string(text.substr(0, end)) + "...";
}

}  // namespace pinscope::cli
