// Text from a job stays text in HTML, XML and Markdown.
#pragma once

#include "text/printable.h"

namespace pinscope {

inline std::string with_entities(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : printable(text)) {
    out += special.find(c) == std::string_view::npos ? std::string(1, c)
                                                     : "&#" + std::to_string(c) + ";";
  }
  return out;
}

inline std::string markup_escaped(std::string_view text) { return with_entities(text, "<>&\"'"); }

}  // namespace pinscope
