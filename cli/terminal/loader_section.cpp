// Each loader's slots, by worker.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/terminal/report_page.h"
#include "cli/terminal/text.h"

namespace pinscope::cli {
namespace {

using analyzer::BatchPeaks;
using analyzer::LoaderReport;
using analyzer::Space;

std::string cell_of(const BatchPeaks& peaks) {
  const analyzer::Bytes pinned = peaks.allocated[index(Space::pinned)];
  if (peaks.requested == 0) return "-";
  if (pinned == 0) return human_bytes(peaks.requested);
  return fmt::format("{} in {}", human_bytes(peaks.requested), human_bytes(pinned));
}

void print_slots(Page& page, const ReportView& view, const LoaderReport& loader) {
  const std::size_t max_columns = view.limit((page.width() - 14) / 25);
  const std::size_t max_rows = view.limit(8);
  std::map<std::uint32_t, Row> by_worker;
  std::size_t slots = 0;
  for (const analyzer::SlotReport& slot : loader.slots) {
    slots = std::max<std::size_t>(slots, slot.slot + 1);
    Row& row = by_worker.try_emplace(slot.worker, Row{fmt::format("worker {}", slot.worker)})
                   .first->second;
    if (slot.slot < max_columns) row.emplace_back(cell_of(slot.peaks));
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
  if (loader.batches != 0) rows.push_back({"in use", cell_of(loader.in_use)});
  page.table(rows, "l" + std::string(columns + 1, 'r'));
}

void print_loader(Page& page, const ReportView& view, const LoaderReport& loader) {
  const format::LoaderOpen& settings = loader.settings;
  std::string text = loader.name;
  if (loader.where) text += " at " + view.location(*loader.where);
  if (loader.rank) text += fmt::format(" on rank {}", *loader.rank);
  text +=
      ": " + (settings.num_workers == 0 ? "no workers" : counted(settings.num_workers, "worker"));
  if (settings.prefetch_factor) text += " x " + counted(*settings.prefetch_factor, "slot");
  text += ", " + counted(loader.batches, "batch", "batches");
  if (loader.wait_fraction) {
    text += fmt::format(", the loop waited {} of its time", percent(*loader.wait_fraction, 1));
  }
  page.blank_line();
  page.paragraph({"loader  ", Style::bold}, text);
  if (!loader.batch_bytes) {
    return page.line(
        {{"  No tensor was seen in its batches, so their size is unknown.", Style::dim}});
  }
  print_slots(page, view, loader);
  const bool is_pinned = loader.in_use.allocated[index(Space::pinned)] != 0;
  page.line({{is_pinned ? "  The largest batch in each place, and the pinned blocks that it took."
                        : "  The largest batch in each place.",
              Style::dim}});
}

}  // namespace

void print_loaders(Page& page, const ReportView& view) {
  std::vector<const LoaderReport*> loaders;
  loaders.reserve(view.report.loaders.size());
  for (const LoaderReport& loader : view.report.loaders) loaders.push_back(&loader);
  std::ranges::stable_sort(loaders, std::greater{}, [](const LoaderReport* loader) {
    return std::tuple(loader->batch_bytes.value_or(0) * (loader->slots.size() + 1), loader->batches,
                      -std::int64_t{loader->rank.value_or(0)});
  });
  // Every rank runs the same lines, so each line's largest loader stands for the others.
  std::vector<const LoaderReport*> shown;
  for (const LoaderReport* loader : loaders) {
    const bool repeats = std::ranges::any_of(shown, [&](const LoaderReport* other) {
      return other->pid != loader->pid && other->name == loader->name;
    });
    if (shown.size() < view.limit(2) && (view.shows_everything || !repeats))
      shown.push_back(loader);
  }
  for (const LoaderReport* loader : shown) print_loader(page, view, *loader);
  if (shown.size() < loaders.size()) {
    page.line({{fmt::format("  And {}, none larger.",
                            counted(loaders.size() - shown.size(), "more loader")),
                Style::dim}});
  }
}

}  // namespace pinscope::cli
