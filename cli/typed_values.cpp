#include "cli/typed_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

#include "cli/user_error.h"

namespace pinscope::cli {
namespace {

std::optional<double> bytes_in(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t prefix = std::string_view("kmgt").find(unit[0]);
  if (prefix == std::string_view::npos) return std::nullopt;
  const std::string rest = unit.substr(1);
  if (rest == "b") return std::pow(1000.0, prefix + 1);
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(1024.0, prefix + 1);
  return std::nullopt;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::pair<std::string, std::optional<std::string>> split_pair(std::string_view text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string_view::npos) return {std::string(trimmed(text)), std::nullopt};
  return {std::string(trimmed(text.substr(0, sign))), std::string(trimmed(text.substr(sign + 1)))};
}

std::size_t one_of(std::string_view typed, std::span<const std::string> names,
                   std::string_view kind) {
  const auto plain = [](std::string_view name) {
    std::string text = lower_case(trimmed(name));
    std::ranges::replace(text, '-', '_');
    return text;
  };
  const auto name = std::ranges::find(names, plain(typed), plain);
  if (name != names.end()) return name - names.begin();
  const std::string close =
      nearest(typed, names)
          .value_or(*std::ranges::min_element(names, {}, [&](const std::string& other) {
            return plain(other).find(plain(typed)) != std::string::npos
                       ? 0
                       : edit_distance(plain(typed), plain(other));
          }));
  throw UserError(fmt::format("'{}' is not a {}; did you mean {}?", typed, kind, close));
}

std::uint64_t parse_size(std::string_view text) {
  text = trimmed(text);
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const std::string_view unit = trimmed(text.substr(end - text.data()));
  if (error != std::errc{} || !std::isfinite(number) || number < 0 || unit.starts_with(',')) {
    throw UserError(fmt::format("'{}' is not a size; write one like 40GiB or 1.5GB", text));
  }
  const std::optional<double> scale = bytes_in(lower_case(unit));
  if (!scale) {
    const std::vector<std::string> units = {"GiB", "MiB", "KiB", "TiB", "GB",
                                            "MB",  "KB",  "TB",  "B"};
    throw UserError(fmt::format("'{}' in '{}' is not a unit; did you mean {}?", unit, text,
                                nearest(unit, units).value_or("GiB")));
  }
  if (number * *scale >= 0x1p62) throw UserError(fmt::format("'{}' is too large a size", text));
  return static_cast<std::uint64_t>(std::llround(number * *scale));
}

std::optional<std::string> nearest(std::string_view typed,
                                   std::span<const std::string> candidates) {
  const std::string lower = lower_case(typed);
  std::optional<std::string> best;
  std::size_t best_distance = std::max<std::size_t>(2, lower.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const std::string other = lower_case(candidate);
    const std::size_t distance =
        lower.size() > 1 && other.starts_with(lower) ? 1 : edit_distance(lower, other);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

}  // namespace pinscope::cli
