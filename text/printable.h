#pragma once

#include <string>

#include "text/utf8.h"

namespace pinscope {

inline bool controls_the_terminal(char32_t c) {
  return c < 0x20 || c == 0xfffe || c == 0xffff || (c >= 0x7f && c < 0xa0) ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

// Text from a job stays text: control characters, direction overrides and bytes that are not UTF-8
// become '?'.
inline std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const Character c = first_character(text);
    const bool is_safe = c.is_valid && !controls_the_terminal(c.code);
    out += is_safe ? text.substr(0, c.bytes) : c.code == '\t' || c.code == '\n' ? " " : "?";
    text.remove_prefix(c.bytes);
  }
  return out;
}

}  // namespace pinscope
