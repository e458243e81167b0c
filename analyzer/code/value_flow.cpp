#include "analyzer/code/value_flow.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "text/words.h"

namespace pinscope::analyzer {
namespace {

using format::Flow;
using Lines = std::span<const std::string>;
using Names = std::set<std::string_view>;

std::size_t indent_of(std::string_view line) { return line.find_first_not_of(" \t\r"); }

std::string_view statement_in(std::string_view line) {
  line.remove_prefix(std::min(indent_of(line), line.size()));
  return line.substr(0, std::min(line.find("  #"), line.starts_with('#') ? 0 : line.size()));
}

bool is_of_a_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool only_shows(std::string_view statement) {
  return contains_any(statement, {"print(", "log", "info(", "debug(", "warn", "write(", "save",
                                  "add_scalar", "set_postfix", "set_description", ".append(",
                                  ".update(", "raise ", "assert ", "f\"", "f'", "exit("});
}

bool is_a_branch(std::string_view statement) {
  return statement.starts_with("if ") || statement.starts_with("elif ") ||
         statement.starts_with("while ");
}

// Whether what a branch takes or skips can make tensors.
bool branch_computes(Lines lines, std::size_t at) {
  const auto computes = [](std::string_view statement) {
    return contains_any(statement, {"(", " @ "}) && !is_a_branch(statement) &&
           !only_shows(statement) &&
           !contains_any(statement, {"zero_grad(", ".item()", "scheduler", "float("});
  };
  const std::string_view head = statement_in(lines[at]);
  const std::size_t colon = head.rfind(": ");
  if (colon != std::string_view::npos && !head.ends_with(':') && computes(head.substr(colon + 2)))
    return true;
  for (const std::string& line : lines.subspan(at + 1)) {
    const std::string_view statement = statement_in(line);
    if (statement.empty()) continue;
    if (indent_of(line) <= indent_of(lines[at]) && !statement.starts_with("el")) break;
    if (computes(statement)) return true;
  }
  return false;
}

// Of `name = ...`, `self.name += ...` and the like. Empty for any other statement.
std::string_view assigned_name(std::string_view statement) {
  const std::size_t equals = statement.find('=');
  if (equals == std::string_view::npos || statement.substr(equals).starts_with("==")) return {};
  std::string_view target = statement.substr(0, equals);
  target = target.substr(0, target.find_last_not_of(" +-*/") + 1);
  target = target.substr(target.rfind('.') + 1);
  return std::ranges::all_of(target, is_of_a_name) &&
                 !contains_any(statement.substr(0, equals), {"("})
             ? target
             : std::string_view{};
}

enum class Mention : std::uint8_t { none, plain, in_a_call, as_an_index };

Mention mention_of(const Names& names, std::string_view statement) {
  Mention mention = Mention::none;
  std::string open;  // brackets: 'i' of an index, 'c' of a call, and ' ' for others
  for (std::size_t at = 0; at < statement.size(); ++at) {
    const char letter = statement[at];
    const char before = at == 0 ? ' ' : statement[at - 1];
    const bool follows_a_value = is_of_a_name(before) || before == ')' || before == ']';
    if (letter == '[' || letter == '(') open += !follows_a_value ? ' ' : letter == '[' ? 'i' : 'c';
    if ((letter == ']' || letter == ')') && !open.empty()) open.pop_back();
    if (!is_of_a_name(letter) || is_of_a_name(before) || before == '"' || before == '\'') continue;
    const std::string_view rest = statement.substr(at);
    if (!names.contains(
            rest.substr(0, std::ranges::find_if_not(rest, is_of_a_name) - rest.begin())))
      continue;
    mention = std::max(mention, contains_any(open, {"i"})   ? Mention::as_an_index
                                : contains_any(open, {"c"}) ? Mention::in_a_call
                                                            : Mention::plain);
  }
  return mention;
}

// The lines of the function that has line `at`, with its `def`; or all of them.
std::pair<std::size_t, std::size_t> scope_of(Lines lines, std::size_t at) {
  std::size_t indent = indent_of(lines[at]);
  for (std::size_t first = at + 1; first-- > 0;) {
    const std::string_view statement = statement_in(lines[first]);
    if (statement.empty() || statement.starts_with(')') ||
        (first != at && indent_of(lines[first]) >= indent))
      continue;
    indent = indent_of(lines[first]);
    if (!statement.starts_with("def ")) continue;
    std::size_t end = at + 1;
    while (end < lines.size() &&
           (statement_in(lines[end]).empty() || indent_of(lines[end]) > indent))
      ++end;
    return {first, end};
  }
  return {0, lines.size()};
}

}  // namespace

Flow flow_from(Lines lines, std::size_t at) {
  const std::string_view read = statement_in(lines[at]);
  if (is_a_branch(read)) return branch_computes(lines, at) ? Flow::shapes : Flow::unknown;
  const auto [first, end] = scope_of(lines, at);
  const std::string_view head = statement_in(lines[first]);
  const bool gives_a_metric =
      head.starts_with("def ") &&
      contains_any(head.substr(0, head.find('(')), {"acc", "metric", "correct", "score", "eval"});
  if (contains_any(read, {"return "})) return gives_a_metric ? Flow::tallied : Flow::unknown;
  Names names = {assigned_name(read)};
  if (names.contains("")) return Flow::unknown;

  Flow flow = Flow::tallied;
  // From that line on and round again, as in a loop.
  for (std::size_t step = 1; step < end - first; ++step) {
    const std::size_t number = first + (at - first + step) % (end - first);
    const std::string_view statement = statement_in(lines[number]);
    const Mention mention = mention_of(names, statement);
    if (mention == Mention::none || only_shows(statement)) continue;
    const bool sizes =
        contains_any(statement, {"range(", "torch.zeros", "torch.ones", "torch.empty", "torch.full",
                                 "torch.rand", ".new_", ".view(", ".reshape(", ".repeat(",
                                 ".expand(", ".narrow(", "topk(", "split(", "pad("});
    if (mention == Mention::as_an_index || (mention == Mention::in_a_call && sizes) ||
        (is_a_branch(statement) && branch_computes(lines, number))) {
      return Flow::shapes;
    }
    const bool is_a_number =
        mention == Mention::plain || contains_any(statement, {"int(", "max(", "min(", "round("});
    if (is_a_number && !assigned_name(statement).empty()) names.insert(assigned_name(statement));
    if (!is_a_number || (statement.starts_with("return ") && !gives_a_metric)) flow = Flow::unknown;
  }
  return flow;
}

}  // namespace pinscope::analyzer
