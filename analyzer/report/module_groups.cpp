#include "analyzer/report/module_groups.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace pinscope::analyzer {

std::string pattern_of(const std::string& path) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(path, '.')) parts.emplace_back(part.begin(), part.end());
  // The last number is a place within its block, unless there is no other.
  const std::size_t end = parts.size() - (layer_of(path) == path ? 0 : 1);
  for (std::size_t i = 0; !path.empty() && i < end; ++i) {
    if (!parts[i].empty() && std::ranges::all_of(parts[i], ::isdigit)) parts[i] = "*";
  }
  return fmt::format("{}", fmt::join(parts, "."));
}

std::string_view layer_of(std::string_view path) {
  for (std::size_t start = 0; start < path.size();) {
    const std::size_t end = std::min(path.find('.', start), path.size());
    if (path.substr(start, end - start).find_first_not_of("0123456789") == std::string_view::npos) {
      return path.substr(0, end);
    }
    start = end + 1;
  }
  return {};
}

std::string module_in_words(const std::string& path) {
  // Any but the largest model has its name and a colon in front.
  const std::size_t colon = path.find(':');
  const bool is_named = colon != std::string::npos;
  const std::string within = is_named ? path.substr(colon + 1) : path;
  const std::string first = within.substr(0, within.find('.'));
  const bool is_index = first == "*" || (!first.empty() && layer_of(first) == first);
  return is_index ? fmt::format("{}[{}]{}", is_named ? path.substr(0, colon) : "model", first,
                                within.substr(first.size()))
                  : path;
}

std::string ModuleGroup::kind() const {
  if (members == 1) return total.class_name;
  if (total.class_name.empty()) return fmt::format("{} modules", members);
  return fmt::format("{} x {}", total.class_name, members);
}

std::vector<ModuleGroup> grouped(const std::vector<NamedBytes>& modules, bool keep_apart) {
  std::vector<ModuleGroup> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const NamedBytes& module : modules) {
    const std::string pattern = keep_apart ? module.name : pattern_of(module.name);
    const auto [place, is_new] = places.try_emplace({pattern, module.class_name}, groups.size());
    if (is_new) {
      groups.push_back({module, 1});
    } else {
      ModuleGroup& group = groups[place->second];
      group = {{pattern, group.total.bytes + module.bytes, module.class_name}, group.members + 1};
    }
  }
  std::ranges::stable_sort(groups, std::greater{},
                           [](const ModuleGroup& g) { return g.total.bytes; });
  return groups;
}

}  // namespace pinscope::analyzer
