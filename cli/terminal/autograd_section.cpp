// Saved tensors, by module and by node.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "cli/terminal/report_page.h"
#include "cli/terminal/text.h"

namespace pinscope::cli {
namespace {

using analyzer::NamedBytes;

struct Group {
  NamedBytes total;
  std::size_t members = 0;
};

// "layers.3.mlp" is of the pattern "layers.*.mlp". The last part stays, as it names the layer.
std::string pattern_of(const std::string& path) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(path, '.')) parts.emplace_back(part.begin(), part.end());
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    if (!parts[i].empty() && std::ranges::all_of(parts[i], ::isdigit)) parts[i] = "*";
  }
  return fmt::format("{}", fmt::join(parts, "."));
}

// A model's repeated blocks would fill the list with equal rows.
std::vector<Group> grouped(const std::vector<NamedBytes>& modules, bool keep_apart) {
  std::vector<Group> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const NamedBytes& module : modules) {
    const std::string pattern = keep_apart ? module.name : pattern_of(module.name);
    const auto [place, is_new] = places.try_emplace({pattern, module.class_name}, groups.size());
    if (is_new) {
      groups.push_back({module, 1});
    } else {
      Group& group = groups[place->second];
      group = {{pattern, group.total.bytes + module.bytes, module.class_name}, group.members + 1};
    }
  }
  std::ranges::stable_sort(groups, std::greater{}, [](const Group& g) { return g.total.bytes; });
  return groups;
}

}  // namespace

void print_autograd(Page& page, const ReportView& view) {
  constexpr std::size_t kUsualRows = 6;
  const analyzer::AutogradReport& autograd = view.report.autograd;
  if (!autograd.moment) return;
  const auto whole = static_cast<double>(*autograd.peak_saved_bytes);

  std::string text = fmt::format("peak {} {}", human_bytes(*autograd.peak_saved_bytes),
                                 view.moment(*autograd.moment));
  if (autograd.rank) text += fmt::format(" on rank {}", *autograd.rank);
  if (autograd.second_order_bytes != 0) {
    text += fmt::format("; {} for the second backward", human_bytes(autograd.second_order_bytes));
  }
  if (autograd.packed_saves != 0) text += "; without those that hooks packed";
  page.blank_line();
  page.paragraph({"saved for backward  ", Style::bold}, text);

  const std::vector<Group> groups =
      grouped(autograd.by_module, view.shows_everything || autograd.by_module.size() <= kUsualRows);
  std::vector<Row> rows;
  analyzer::Bytes rest = *autograd.peak_saved_bytes;
  for (const auto& [module, members] : groups) {
    if (rows.size() == view.limit(kUsualRows)) break;
    rest -= module.bytes;
    rows.push_back(
        {fmt::format("{:>10}", human_bytes(module.bytes)),
         percent(static_cast<double>(module.bytes), whole),
         cut_to(printable(module.name.empty() ? "(the model itself)" : module.name),
                view.limit(56)),
         {module.class_name + (members > 1 ? fmt::format(" x {}", members) : ""), Style::dim}});
  }
  if (rest != 0) {
    rows.push_back(
        {human_bytes(rest), percent(static_cast<double>(rest), whole), {"the rest", Style::dim}});
  }
  page.table(rows, "rrll");

  std::vector<std::string> nodes;
  for (const NamedBytes& node :
       autograd.by_node | std::views::take(view.shows_everything ? 20 : 3)) {
    nodes.push_back(node.name + " " + percent(static_cast<double>(node.bytes), whole));
  }
  page.paragraph({"  by node: ", Style::dim},
                 {fmt::format("{}", fmt::join(nodes, ", ")), Style::dim});
}

}  // namespace pinscope::cli
