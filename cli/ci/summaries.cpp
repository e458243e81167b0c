#include "cli/ci/summaries.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/terminal/text.h"
#include "text/markup.h"

namespace pinscope::cli {
namespace {

using analyzer::CheckResult;

std::size_t failures_in(const std::vector<CheckResult>& results) {
  return std::ranges::count(results, false, &CheckResult::has_passed);
}

// Nothing is markup inside a fence that is longer than any run of backticks in it.
std::string fenced(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += printable(line) + '\n';
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}text\n{1}{0}\n", fence, text);
}

std::string markdown(std::string_view text) { return with_entities(text, "<&\\`*_[]|~$@#!:"); }

}  // namespace

std::string verdict_of(const std::vector<CheckResult>& results) {
  const std::size_t failures = failures_in(results);
  if (results.size() == 1) return failures != 0 ? "the check failed" : "the check passed";
  return failures != 0 ? fmt::format("{} of {} checks failed", failures, results.size())
                       : fmt::format("all {} checks passed", results.size());
}

std::string to_junit(const std::vector<CheckResult>& results, const std::string& trace) {
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="0")", results.size(), failures_in(results));
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"pinscope "
      "{1}\" {0}>\n",
      counts, markup_escaped(trace));
  for (const CheckResult& result : results) {
    text += fmt::format("    <testcase classname=\"pinscope\" name=\"{}\">\n",
                        markup_escaped(result.name));
    std::string details;
    for (const std::string& line : result.details) details += markup_escaped(line) + '\n';
    text += result.has_passed
                ? fmt::format("      <system-out>{}</system-out>\n", markup_escaped(result.message))
                : fmt::format("      <failure message=\"{}\">{}</failure>\n",
                              markup_escaped(result.message), details);
    text += "    </testcase>\n";
  }
  return text + "  </testsuite>\n</testsuites>\n";
}

std::string to_markdown(const std::vector<CheckResult>& results, const std::string& trace) {
  std::string text = fmt::format("### pinscope: {}\n\n{}\n\n| | check | result |\n|---|---|---|\n",
                                 verdict_of(results), "Of " + markdown(trace));
  for (const CheckResult& result : results) {
    text += fmt::format("| {} | {} | {} |\n", result.has_passed ? "passed" : "**failed**",
                        result.name, markdown(result.message));
  }
  for (const CheckResult& result : results) {
    if (!result.details.empty())
      text += fmt::format("\n**{}**\n\n{}", result.name, fenced(result.details));
  }
  return text;
}

}  // namespace pinscope::cli
