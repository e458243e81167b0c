// A process is close to its limit of open files. Each shared tensor keeps one open.

#include <bit>
#include <queue>

#include "analyzer/findings/detectors.h"
#include "analyzer/report/describe.h"

namespace pinscope::analyzer {

namespace {

std::uint64_t most_at_once(const Evidence& evidence, MemoryId memory) {
  std::priority_queue<Tick, std::vector<Tick>, std::greater<>> deaths;
  std::size_t most = 0;
  for (const Lifetime& block : evidence.blocks()) {
    if (block.memory != memory) continue;
    while (!deaths.empty() && deaths.top() < block.born) deaths.pop();
    deaths.push(block.died);
    most = std::max(most, deaths.size());
  }
  return most;
}

}  // namespace

std::optional<Finding> find_fd_limit(const Evidence& evidence) {
  const Job& job = evidence.job;
  const Process* fullest = nullptr;
  double fullness = 0.8;
  for (const Process& process : job.processes) {
    if (!process.usage || !process.usage->peak_descriptors ||
        process.usage->descriptor_limit.value_or(0) == 0)
      continue;
    const double part = static_cast<double>(*process.usage->peak_descriptors) /
                        static_cast<double>(*process.usage->descriptor_limit);
    if (part >= fullness) std::tie(fullest, fullness) = std::pair(&process, part);
  }
  if (fullest == nullptr) return std::nullopt;
  const std::uint64_t open = *fullest->usage->peak_descriptors;
  const std::uint64_t limit = *fullest->usage->descriptor_limit;

  std::uint64_t segments = 0;
  Bytes bytes = 0;
  for (const MemoryId id : job.memory_ids()) {
    if (job[id].space != Space::shared || job[id].host != fullest->host) continue;
    // The most tensors need not be there when the most bytes are.
    segments =
        std::max<std::uint64_t>(held_at_peak(job, id).blocks.size(), most_at_once(evidence, id));
    bytes = job[id].account.peaks.allocated;
  }
  const std::optional<LoaderId> loader = evidence.predictor.main_loader();
  const bool is_from_tensors = segments >= open / 4;
  Finding finding =
      loader && is_from_tensors ? evidence.about(*loader) : Finding{.rank = rank_of(job, *fullest)};
  // Receiving one tensor takes a few descriptors for a moment, which are closed again when it
  // fails.
  constexpr std::uint64_t kForAReceipt = 8;
  const bool was_hit = open + kForAReceipt >= limit && evidence.report.run.exit_code != 0U;
  finding.severity = was_hit ? Severity::error : Severity::warning;
  finding.message = fmt::format("{} had {} of its {} file descriptors open{}",
                                fullest->worker_of ? "a worker" : "the job", open, limit,
                                was_hit ? ", and ran out" : "");
  if (is_from_tensors) {
    finding.space = Space::shared;
    finding.bytes = bytes;
    finding.evidence.push_back(
        fmt::format("{} were alive at once, and each keeps a descriptor open.",
                    counted(segments, "shared tensor")));
    finding.fixes.push_back(
        {"torch.multiprocessing.set_sharing_strategy(\"file_system\")",
         {{"descriptors", static_cast<double>(open),
           static_cast<double>(open - std::min(open, segments)), Effect::count}},
         "a killed job may leave files in /dev/shm"});
  } else {
    finding.evidence.push_back(fmt::format(
        "Only {} are for shared tensors. The rest are the job's own files and sockets.", segments));
  }
  finding.fixes.push_back({fmt::format("raise the limit: ulimit -n {}",
                                       std::bit_ceil(std::max<std::uint64_t>(8 * limit, 4096)))});
  return finding;
}

}  // namespace pinscope::analyzer
