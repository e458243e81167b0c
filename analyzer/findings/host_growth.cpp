// The kernel charges the job more and more, whether or not a line is known that holds it.

#include "analyzer/findings/detectors.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/host_memory.h"
#include "analyzer/report/tensors.h"

namespace pinscope::analyzer {
namespace {

constexpr Bytes kLeastHostGrowth = 4 * kWorthAWarning;

// The kernel charges a page only once it is written, so an array from np.zeros grows as it fills.
std::optional<Finding> filling_arrays(const Evidence& evidence, const Host& host) {
  const Peak* heap = evidence.peak_of(Space::heap);
  if (heap == nullptr || heap->memory.host != host.name) return std::nullopt;
  const std::vector<HeapReading>& readings = heap->process->heap_readings;
  if (readings.size() < 3) return std::nullopt;
  const auto in_use = [](const HeapReading& reading) {
    return reading.anonymous - reading.kept_by_malloc;
  };
  const Bytes gained =
      in_use(readings.back()) - std::min(in_use(readings.back()), in_use(readings[1]));
  if (gained < kLeastHostGrowth) return std::nullopt;
  Finding finding = evidence.about(*heap);
  SiteTally sites;
  KeeperTally keepers;
  Bytes later = 0;
  for (const Lifetime& block : heap->held(evidence.job).blocks) {
    if (time_of(block.born) > heap->process->second_step_at) {
      later += block.requested;
    } else if (!block.is_sampled && block.requested >= gained / 64) {
      finding.bytes += block.requested;
      sites.add(block.context, block.requested);
      keepers.add(block);
    }
  }
  // Arrays that were resident from the start cannot be what grows.
  const Bytes others = heap->memory.peaks.allocated - finding.bytes;
  const Bytes at_first = in_use(readings[1]) - std::min(in_use(readings[1]), others);
  const Bytes unwritten_at_first = finding.bytes - std::min(finding.bytes, at_first);
  if (later > gained / 4 || unwritten_at_first < gained / 4 * 3) return std::nullopt;

  // The host's own samples are too few to have seen the end of a short job.
  const Bytes files = host.parts ? (*host.parts)[HostPart::files_and_libraries] : 0;
  const Bytes need = std::max(host.peak_pss.value_or(0), files + readings.back().anonymous) +
                     finding.bytes - std::min(finding.bytes, gained);
  const bool is_too_large = need > host.limit().value_or(UINT64_MAX) / 10 * 9;
  finding.severity = is_too_large ? Severity::warning : Severity::info;
  finding.kept_by = keepers.largest(evidence.job.code);
  sites.locate(evidence.job, finding);
  finding.message = fmt::format("host memory grows as the job fills {} of arrays from its start{}",
                                human_bytes(finding.bytes),
                                finding.kept_by.empty() ? "" : ", such as " + finding.kept_by);
  finding.evidence.push_back(fmt::format(
      "The kernel charges a page only once it is written. The growth ends when they are full, with "
      "the job at {} or less{}.",
      human_bytes(need),
      host.limit() ? fmt::format(", and the host has {}", human_bytes(*host.limit())) : ""));
  finding.fixes.push_back({"give them the dtype of their data, or fewer rows",
                           {},
                           "np.zeros and np.empty make float64 unless they are told otherwise"});
  return finding;
}

}  // namespace

std::optional<Finding> find_host_growth(const Evidence& evidence) {
  std::optional<Finding> worst;
  for (const Host& host : evidence.report.hosts) {
    Bytes filled = 0;
    if (std::optional<Finding> filling = filling_arrays(evidence, host)) {
      // Each rank fills arrays of its own.
      filled = filling->bytes * ranks_on(evidence.report, host.name);
      keep_worse(worst, std::move(filling));
    }
    if (!host.trend || !host.trend->is_steady) continue;
    const HostTrend& trend = *host.trend;
    const Bytes after = trend.after.without_tensors_and_files();
    const Bytes gained = after - std::min(after, trend.before.without_tensors_and_files());
    if (gained < kLeastHostGrowth + filled) continue;
    const auto is_mostly_in = [&](HostPart part) {
      return trend.after[part] > trend.before[part] + gained / 2;
    };

    // Without steps, the loop may as well be one that builds a data set.
    Finding finding = {.severity = trend.steps != 0 ? Severity::warning : Severity::info,
                       .space = Space::heap,
                       .bytes = gained,
                       .is_about_processes = true};
    const double turns = trend.steps != 0 ? static_cast<double>(trend.steps) : trend.seconds;
    const double each = static_cast<double>(gained) / turns;
    finding.message =
        fmt::format("host memory that is not in tensors grows by {} with every {}",
                    human_bytes(static_cast<Bytes>(each)), trend.steps != 0 ? "step" : "second");
    finding.evidence.push_back(in_words(trend));
    if (const std::string left = until_full(evidence.job, host, each, trend.seconds / turns);
        trend.steps != 0 && !left.empty())
      finding.evidence.push_back(left);
    if (is_mostly_in(HostPart::heap)) {
      finding.fixes.push_back(
          {"look for what the job keeps among the heap's lines, which report --all lists"});
    } else if (is_mostly_in(HostPart::kept_by_malloc)) {
      if (may_level_off(gained, trend.before.total(), trend.seconds))
        finding.severity = Severity::info;
      finding.fixes.push_back(
          {"preload jemalloc or tcmalloc", {}, "they keep small blocks apart from large ones"});
    } else if (is_mostly_in(HostPart::copied_after_fork)) {
      finding.fixes.push_back(
          {"keep what the workers read in one array, and not in Python objects"});
    } else {
      finding.evidence.emplace_back(
          "No line is known to hold it. It may be in a library that takes its memory from the "
          "kernel directly, or in a helper process.");
      finding.fixes.push_back(
          {"find the process that grows with report --all, and take parts out of its loop until "
           "the growth stops"});
    }
    keep_worse(worst, std::move(finding));
  }
  return worst;
}

}  // namespace pinscope::analyzer
