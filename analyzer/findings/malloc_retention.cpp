// The job frees memory, and malloc neither uses it again nor gives it back.

#include <cmath>

#include "analyzer/findings/detectors.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/host_memory.h"

namespace pinscope::analyzer {
namespace {

std::optional<Finding> retained_in(const Evidence& evidence, const Process& process) {
  const Job& job = evidence.job;
  std::vector<HeapReading> readings;
  // Where the trace was thinned, it is not known what was in use.
  std::ranges::copy_if(
      process.heap_readings, std::back_inserter(readings), [&](const HeapReading& each) {
        return (process.worker_of || each.step >= 2) && !job.run.is_thinned_at(tick_at(each.time));
      });
  std::array<Bytes, 5> kept = {};
  if (readings.size() < kept.size()) return std::nullopt;
  const HeapReading& first = readings.front();
  const HeapReading& last = readings.back();
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const Microseconds time = first.time + (last.time - first.time) * i / (kept.size() - 1);
    // Readings can be further apart than these times.
    const auto after = std::ranges::lower_bound(readings, time, {}, &HeapReading::time);
    const HeapReading& before = after == readings.begin() ? *after : *std::prev(after);
    kept[i] = static_cast<Bytes>(std::lerp(
        static_cast<double>(before.kept_by_malloc), static_cast<double>(after->kept_by_malloc),
        seconds_of(time - before.time) / std::max(seconds_of(after->time - before.time), 1e-6)));
  }
  const Bytes gained = kept.back() - std::min(kept.back(), kept.front());
  if (gained < 4 * kWorthAWarning || !rises_steadily(kept) ||
      last.anonymous < first.anonymous + gained / 2)
    return std::nullopt;

  SiteTally busiest;
  for (const HeapReading& reading : readings) busiest.add(reading.busiest, 1);
  const double seconds = seconds_of(last.time - first.time);
  const std::uint64_t steps = process.worker_of ? 0 : last.step - first.step;
  Finding finding = {.severity = may_level_off(gained, first.anonymous, seconds)
                                     ? Severity::info
                                     : Severity::warning,
                     .space = Space::heap,
                     .rank = rank_of(job, process),
                     .bytes = gained,
                     .where = busiest.largest(job),
                     .is_about_processes = true};
  finding.message = fmt::format(
      "memory that was freed but is kept by malloc grows by {} with every {}{}",
      human_bytes(static_cast<Bytes>(static_cast<double>(gained) /
                                     (steps != 0 ? static_cast<double>(steps) : seconds))),
      steps != 0 ? "step" : "second", process.worker_of ? ", in a worker" : "");
  finding.evidence.push_back(fmt::format(
      "It has grown by {}, which nothing refers to. Small blocks that stay between the freed ones "
      "keep malloc from using them for large ones.{}",
      human_bytes(gained), finding.where ? " This line asks malloc for the most." : ""));
  if (steps != 0) {
    const std::string left = until_full(job, job.hosts[index(process.host)],
                                        static_cast<double>(gained) / static_cast<double>(steps),
                                        seconds / static_cast<double>(steps));
    if (!left.empty()) finding.evidence.push_back(left);
  }
  finding.fixes.push_back(
      {fmt::format("call ctypes.CDLL(\"libc.so.6\").malloc_trim(0) {}",
                   process.worker_of ? "inside the workers, as in collate_fn" : "every few steps"),
       {{process.worker_of ? "that worker" : "the process", static_cast<double>(last.anonymous),
         static_cast<double>(last.anonymous - std::min(last.anonymous, gained))}},
       "about, with glibc's malloc"});
  finding.fixes.push_back(
      {"preload jemalloc or tcmalloc", {}, "they keep small blocks apart from large ones"});
  return finding;
}

}  // namespace

std::optional<Finding> find_malloc_retention(const Evidence& evidence) {
  std::optional<Finding> worst;
  for (const Process& process : evidence.job.processes)
    keep_worse(worst, retained_in(evidence, process));
  return worst;
}

}  // namespace pinscope::analyzer
