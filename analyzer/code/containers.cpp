#include "analyzer/code/containers.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "text/words.h"

namespace pinscope::analyzer {
namespace {

// std::regex recurses for each character.
constexpr std::size_t kLongestStatement = 200;

// Empty if it fills none.
std::string container_filled_by(const std::string& statement) {
  static const std::regex kInsertion(
      R"((?:^|:\s+)((?:\w+(?:\[[^\]]*\])?\.)*)(\w+)(?:)"
      R"((?:\[[^\]]*\])*\.(?:append|appendleft|extend|add|insert|put|update|setdefault)\(|)"
      R"((?:\[[^\]]*\])+\s*=[^=]|\s*\+=\s*[\[(]))");
  static const std::regex kHook(R"(\.register(_forward(?:_pre)?_hook)\()");
  static const std::regex kDecorator(R"(^@(?:functools\.)?(?:lru_)?cache\b)");
  std::smatch match;
  if (std::regex_search(statement, match, kHook)) return fmt::format(".{}s", match.str(1));
  if (std::regex_search(statement, kDecorator)) return std::string(kCache);
  if (!std::regex_search(statement, match, kInsertion)) return {};
  return (match.length(1) != 0 ? "." : "") + match.str(2);
}

// The functions that a line lies in, by the indentation of those before it.
class Scopes {
 public:
  void enter_line(std::size_t indent, std::string_view statement) {
    // A signature of several lines ends at the indentation of its def.
    if (statement.starts_with(')')) return;
    while (!open_.empty() && open_.back().first >= indent) open_.pop_back();
    if (statement.starts_with("async ")) statement.remove_prefix(6);
    if (statement.starts_with("def "))
      open_.emplace_back(indent, statement.substr(4, statement.find('(') - 4));
  }

  std::string names() const {
    std::string names;
    for (const auto& [indent, name] : open_) names += name + ".";
    return names;
  }

 private:
  std::vector<std::pair<std::size_t, std::string>> open_;
};

bool toggles_a_long_string(std::string_view line) {
  bool toggles = false;
  for (std::size_t at = 0; (at = line.find(R"(""")", at)) != std::string_view::npos; at += 3)
    toggles = !toggles;
  return toggles;
}

bool lies_in(const Insertion& insertion, std::string_view function) {
  return contains_any("." + insertion.functions, {fmt::format(".{}.", function)});
}

}  // namespace

std::vector<std::string> containers_on(std::string_view path) {
  static const std::regex kContainer(R"((\.?\w+)\[\*\])");
  std::vector<std::string> names;
  for (std::cregex_iterator match(path.begin(), path.end(), kContainer), end; match != end; ++match)
    names.push_back(match->str(1));
  return names;
}

std::vector<Insertion> insertions_in(TextId file, std::span<const std::string> lines,
                                     const std::set<std::string>& containers) {
  std::vector<Insertion> found;
  Scopes scopes;
  bool is_in_a_string = false;
  for (std::uint32_t number = 1; number <= lines.size(); ++number) {
    const std::string& line = lines[number - 1];
    const std::size_t indent = line.find_first_not_of(" \t");
    if (indent == std::string::npos || line[indent] == '#') continue;
    if (std::exchange(is_in_a_string, is_in_a_string != toggles_a_long_string(line))) continue;
    const std::string statement = line.substr(indent, kLongestStatement);
    scopes.enter_line(indent, statement);
    const auto may_fill = [&](std::string_view name) {
      return contains_any(statement,
                          {name.substr(name.starts_with('.') ? 1 : 0), "_hook(", "cache"});
    };
    if (std::ranges::none_of(containers, may_fill)) continue;
    if (std::string container = container_filled_by(statement); containers.contains(container))
      found.push_back({{file, number}, std::move(container), scopes.names()});
  }
  return found;
}

std::vector<Insertion> insertions_for(const CodeTable& code, const Keeper& keeper) {
  constexpr std::size_t kMostLines = 2;
  std::vector<Insertion> found;
  for (const std::string& container : containers_on(code[keeper.path])) {
    const bool is_a_variable = code[keeper.path].starts_with(container + "[");
    std::vector<Insertion> candidates;
    std::ranges::copy_if(code.insertions, std::back_inserter(candidates), [&](const Insertion& it) {
      if (it.container != container) return false;
      if (is_a_variable && keeper.function != TextId::none)
        return lies_in(it, code[keeper.function]);
      // A constructor fills a list with the model's layers, and not with what they keep.
      return container.ends_with(kHooks) || !lies_in(it, "__init__");
    });
    // A function's variable of the same name may be its own.
    if (is_a_variable && std::ranges::count(candidates, "", &Insertion::functions) != 0)
      std::erase_if(candidates, [](const Insertion& it) { return !it.functions.empty(); });
    if (candidates.size() <= kMostLines) std::ranges::move(candidates, std::back_inserter(found));
  }
  return found;
}

}  // namespace pinscope::analyzer
