#include "trainer/config/values.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace pinscope::trainer {

void Flag::set(const std::string& text) const {
  const std::optional<bool> truth = to_truth(text);
  if (!truth) throw InputError("takes true or false, not {}", in_quotes(text));
  target = *truth;
}

void Count::set(const std::string& text) const {
  const std::optional<std::int64_t> number = to_integer(text);
  if (!number || *number < least || *number > most) {
    throw InputError("takes a whole number from {} to {}, not {}", least, with_commas(most),
                     in_quotes(text));
  }
  target = *number;
}

void Amount::set(const std::string& text) const {
  const std::optional<double> number = to_number(text);
  if (!number || !(*number >= least && *number <= most)) {
    throw InputError("takes a number from {:g} to {:g}, not {}", least, most, in_quotes(text));
  }
  target = *number;
}

void Widths::set(const std::string& text) const {
  target.clear();
  for (const std::string_view word : split(text, "[],/ ")) {
    const std::int64_t width = to_integer(word).value_or(0);
    if (width < 1 || width > kWidest) {
      throw InputError("takes widths from 1 to {}, such as [32, 64], not {}", kWidest,
                       in_quotes(text));
    }
    target.push_back(width);
  }
}

std::string Widths::shown() const { return fmt::format("[{}]", fmt::join(target, ",")); }

void Choice::set(const std::string& text) const {
  target = lower_case(text);
  if (std::ranges::count(choices, target) != 0) return;
  throw InputError("takes one of {}, not {}", fmt::format("{}", fmt::join(choices, ", ")),
                   in_quotes(text));
}

void Path::set(const std::string& text) const {
  const std::string path =
      text == "~" || text.starts_with("~/") ? "${HOME}" + text.substr(1) : text;
  target.clear();
  for (std::size_t at = 0; at < path.size();) {
    const bool is_braced = path.compare(at, 2, "${") == 0;
    const std::size_t begin = at + (is_braced ? 2 : 1);
    std::size_t end = begin;
    while (end < path.size() && (std::isalnum(path[end] & 0xff) != 0 || path[end] == '_')) ++end;
    if (path[at] != '$' || end == begin || (is_braced && path[end] != '}')) {
      target += path[at++];
      continue;
    }
    const std::string name = path.substr(begin, end - begin);
    const char* value = std::getenv(name.c_str());
    if (value == nullptr) throw InputError("uses ${}, which is not set", name);
    target += value;
    at = end + (is_braced ? 1 : 0);
  }
}

}  // namespace pinscope::trainer
