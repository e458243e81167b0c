#include "trainer/base/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "text/printable.h"

namespace pinscope::trainer {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t at = text.find_first_not_of(separators); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, at);
    pieces.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::optional<double> to_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{}) return std::nullopt;
  const std::size_t used = end - text.data();
  if (used == text.size()) return number;
  if (*end != 'D' && *end != 'd') return std::nullopt;
  return to_number(std::string(text).replace(used, 1, "e"));
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '_');
  std::int64_t exact = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), exact);
  if (error == std::errc{} && *end == '\0') return exact;
  const std::optional<double> number = to_number(digits);
  if (!number || *number != std::floor(*number) || std::abs(*number) > 1e15) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<bool> to_truth(std::string_view text) {
  const std::string word = lower_case(text);
  for (const std::string_view yes : {"true", "t", "yes", "on", "1", ".true."}) {
    if (word == yes) return true;
  }
  for (const std::string_view no : {"false", "f", "no", "off", "0", ".false."}) {
    if (word == no) return false;
  }
  return std::nullopt;
}

std::optional<std::string> nearest(std::string_view typed, std::span<const std::string> names) {
  const std::string word = lower_case(typed.substr(0, 100));
  std::optional<std::string> best;
  std::size_t fewest = std::min<std::size_t>(word.size() / 3, 3) + 1;
  for (const std::string& name : names) {
    const std::size_t edits = edit_distance(word, lower_case(name));
    if (edits < fewest) {
      fewest = edits;
      best = name;
    }
  }
  return best;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 48;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace(shown, '\0', '?');
  return "'" + shown + (text.size() > kLongest ? "...'" : "'");
}

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

void say(std::string_view line) {
  std::fputs(("pinscope-train: " + printable(line) + '\n').c_str(), stderr);
}

}  // namespace pinscope::trainer
