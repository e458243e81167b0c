// What NCCL moved, and how busy the GPU was. One rank stands for the others.

#include <fmt/format.h>

#include <algorithm>

#include "cli/terminal/report_page.h"
#include "cli/terminal/text.h"

namespace pinscope::cli {
namespace {

using analyzer::ActivityReport;
using analyzer::CollectiveReport;
using analyzer::CommunicatorReport;

std::string of_rank(const analyzer::ProcessReport& process) {
  return process.rank ? fmt::format(" of rank {}", *process.rank) : "";
}

void add_communicator(const ReportView& view, const CommunicatorReport& communicator,
                      std::vector<Row>& rows) {
  std::string group = communicator.size ? counted(*communicator.size, "rank") : "unused";
  std::string facts = communicator.where ? view.location(*communicator.where) : "";
  if (communicator.buffer_bytes)
    facts = fmt::format("{} of buffers  {}", human_bytes(*communicator.buffer_bytes), facts);
  std::vector<CollectiveReport> collectives = communicator.collectives;
  std::ranges::stable_sort(collectives, std::greater{}, [](const CollectiveReport& each) {
    return std::pair(each.bytes_per_step, each.bytes);
  });
  if (collectives.empty()) rows.push_back({group, "", "", "", {facts, Style::dim}});
  for (const CollectiveReport& each : collectives) {
    const bool recurs = each.calls_per_step > 0;
    if (!recurs && !view.shows_everything && &each != &collectives.front()) break;
    rows.push_back({std::exchange(group, ""),
                    std::string(each.operation),
                    human_bytes(recurs ? *each.bytes_per_step : each.bytes),
                    recurs ? fmt::format("a step, in {:.3g} call{}", *each.calls_per_step,
                                         each.calls_per_step == 1.0 ? "" : "s")
                           : "in all, in " + counted(each.calls, "call"),
                    {std::exchange(facts, ""), Style::dim}});
  }
}

double in_seconds(analyzer::Nanoseconds time) { return static_cast<double>(time) / 1e9; }

double idle_share(const ActivityReport& activity) {
  return activity.times ? 1 - in_seconds(activity.times->busy) / in_seconds(activity.times->span)
                        : 0;
}

}  // namespace

void print_communicators(Page& page, const ReportView& view) {
  const auto process = std::ranges::find_if(
      view.report.processes, [](const auto& each) { return !each.communicators.empty(); });
  if (process == view.report.processes.end()) return;
  std::vector<Row> rows;
  std::size_t shown = 0;
  for (const CommunicatorReport& each : process->communicators) {
    // A process with several GPUs has each group's communicator once for each.
    const bool is_alike = each.device && process->communicators.front().device &&
                          each.device != process->communicators.front().device;
    if ((!is_alike || view.shows_everything) && shown++ < view.limit(3))
      add_communicator(view, each, rows);
  }
  page.blank_line();
  page.line({{"nccl  ", Style::bold},
             counted(process->communicators.size(), "communicator") + of_rank(*process)});
  page.table(rows, "llrll");
}

void print_activity(Page& page, const ReportView& view) {
  const analyzer::ProcessReport* process = nullptr;
  const ActivityReport* idlest = nullptr;
  for (const analyzer::ProcessReport& each : view.report.processes) {
    for (const ActivityReport& activity : each.activity) {
      if (idlest != nullptr && idle_share(activity) <= idle_share(*idlest)) continue;
      process = &each;
      idlest = &activity;
    }
  }
  if (idlest == nullptr) return;
  std::string text = fmt::format("device {}{}", idlest->device, of_rank(*process));
  if (const auto& times = idlest->times) {
    text +=
        fmt::format(" was idle {} of {}: {} while the loop waited for data, and {} otherwise",
                    percent(idle_share(*idlest), 1), human_seconds(in_seconds(times->span)),
                    human_seconds(in_seconds(times->idle_in_waits)),
                    human_seconds(in_seconds(times->span - times->busy - times->idle_in_waits)));
  }
  page.blank_line();
  page.paragraph({"activity  ", Style::bold}, text);
  constexpr std::array<const char*, analyzer::kGpuWorkCount> kNames = {
      "kernels", "pageable copies", "pinned copies", "copies on GPUs"};
  std::vector<Row> rows;
  for (std::size_t kind = 0; kind < kNames.size(); ++kind) {
    const analyzer::WorkTotal& work = idlest->work[kind];
    if (work.count == 0) continue;
    Row& row = rows.emplace_back(
        Row{kNames[kind], human_seconds(in_seconds(work.time)), std::to_string(work.count), ""});
    if (kind != 0 && work.time != 0) {
      const auto rate = static_cast<double>(work.bytes) / in_seconds(work.time);
      row.back() = {fmt::format("{} at {}/s", human_bytes(work.bytes),
                                human_bytes(static_cast<analyzer::Bytes>(rate))),
                    Style::dim};
    }
  }
  page.table(rows, "lrrl");
}

}  // namespace pinscope::cli
