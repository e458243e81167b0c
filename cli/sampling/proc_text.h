// Reading the small text files of /proc and /sys, any of which may be missing or gone.
#pragma once

#include <charconv>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace pinscope::cli {

inline std::string read_text(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::move(text).str();
}

inline std::optional<std::uint64_t> leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  std::uint64_t value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ec == std::errc{} ? std::optional(value) : std::nullopt;
}

// The number after `key`, on the line that starts with it.
inline std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key,
                                                 std::uint64_t unit = 1) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at != 0 && text[at - 1] != '\n') continue;
    const std::optional<std::uint64_t> value = leading_number(text.substr(at + key.size()));
    return value ? std::optional(*value * unit) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace pinscope::cli
