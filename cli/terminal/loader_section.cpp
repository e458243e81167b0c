// Each loader's slots, by worker.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/terminal/report_page.h"
#include "cli/terminal/text.h"

namespace pinscope::cli {
namespace {

using analyzer::LoaderReport;
using analyzer::Space;

void print_slots(Page& page, const ReportView& view, const LoaderReport& loader) {
  const std::size_t max_columns = view.limit((page.width() - 14) / 25);
  const std::size_t max_rows = view.limit(8);
  std::map<std::uint32_t, Row> by_worker;
  std::size_t slots = 0;
  for (const analyzer::SlotReport& slot : loader.slots) {
    slots = std::max<std::size_t>(slots, slot.slot + 1);
    Row& row = by_worker.try_emplace(slot.worker, Row{fmt::format("worker {}", slot.worker)})
                   .first->second;
    if (slot.slot < max_columns) row.emplace_back(in_words(slot.peaks));
  }
  const std::size_t columns = std::max<std::size_t>(1, std::min(slots, max_columns));

  std::vector<Row> rows;
  if (slots != 0) {
    Row& titles = rows.emplace_back(Row{""});
    for (std::size_t k = 0; k < columns; ++k)
      titles.emplace_back(fmt::format("slot {}", k), Style::dim);
    if (slots > columns) titles.emplace_back(fmt::format("+{}", slots - columns), Style::dim);
  }
  for (const auto& [worker, row] : by_worker) {
    if (rows.size() <= max_rows) rows.push_back(row);
  }
  if (by_worker.size() > max_rows) {
    rows.push_back({{fmt::format("+{} more", by_worker.size() - max_rows), Style::dim}});
  }
  if (loader.batches != 0) rows.push_back({"in use", in_words(loader.in_use)});
  page.table(rows, "l" + std::string(columns + 1, 'r'));
}

void print_loader(Page& page, const ReportView& view, const LoaderReport& loader) {
  page.blank_line();
  page.paragraph({"loader  ", Style::bold},
                 title_of(loader, view.report.run, view.limit(analyzer::kLongestPath)) + ": " +
                     facts_of(loader));
  if (!loader.batch_bytes) {
    return page.line(
        {{"  No tensor was seen in its batches, so their size is unknown.", Style::dim}});
  }
  print_slots(page, view, loader);
  const bool is_pinned = loader.in_use.allocated[index(Space::pinned)] != 0;
  page.line({{is_pinned ? "  Each figure is the largest batch that was there, in the pinned blocks "
                          "that it took."
                        : "  Each figure is the largest batch that was there.",
              Style::dim}});
}

}  // namespace

void print_loaders(Page& page, const ReportView& view) {
  const std::vector<LoaderReport>& loaders = view.report.loaders;
  std::vector<const LoaderReport*> shown = largest_loaders(view.report, view.shows_everything);
  shown.resize(std::min(shown.size(), view.limit(2)));
  for (const LoaderReport* loader : shown) print_loader(page, view, *loader);
  if (shown.size() < loaders.size()) {
    page.line({{fmt::format("  And {}, none larger.",
                            counted(loaders.size() - shown.size(), "more loader")),
                Style::dim}});
  }
}

}  // namespace pinscope::cli
