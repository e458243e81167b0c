// Ranks hold memory on a GPU that another rank trains on.

#include <set>

#include "analyzer/findings/detectors.h"
#include "analyzer/findings/rank_homes.h"
#include "analyzer/report/ranks.h"

namespace pinscope::analyzer {
namespace {

struct Visits {
  const RankHome* owner = nullptr;
  std::set<std::uint32_t> ranks;
  Bytes bytes = 0;  // reserved, each visitor at its own peak
  const Process* largest = nullptr;
  const MemoryShare* largest_share = nullptr;
};

}  // namespace

std::optional<Finding> find_foreign_device(const Case& evidence) {
  const Job& job = evidence.job;
  const std::vector<RankHome> homes = homes_of(job, Space::device);
  const auto reserved = [&](const MemoryShare& share) {
    return job.ledger[share.accounts[kProcess]].peaks.reserved;
  };
  std::map<std::size_t, Visits> by_memory;
  for (const RankHome& home : homes) by_memory.try_emplace(home.share->memory, &home);
  for (const RankHome& home : homes) {
    for (const MemoryShare& share : home.process->memories) {
      const auto entry = by_memory.find(share.memory);
      if (&share == home.share || entry == by_memory.end() || reserved(share) == 0) continue;
      Visits& visits = entry->second;
      // A restarted rank is no second visitor.
      if (visits.owner->rank == home.rank || !visits.ranks.insert(home.rank).second) continue;
      visits.bytes += reserved(share);
      if (visits.largest == nullptr || reserved(share) > reserved(*visits.largest_share)) {
        visits.largest = home.process;
        visits.largest_share = &share;
      }
    }
  }
  const auto worst =
      std::ranges::max_element(by_memory, {}, [](auto& entry) { return entry.second.bytes; });
  if (worst == by_memory.end() || worst->second.bytes == 0) return std::nullopt;

  const Visits& visits = worst->second;
  const Peak peak = peak_in(job, *visits.largest, *visits.largest_share);
  Finding finding = evidence.about(peak);
  finding.bytes = visits.bytes;
  if (!peak.memory.top_sites.empty()) finding.where = peak.memory.top_sites.front().location;
  const bool is_one = visits.ranks.size() == 1;
  finding.message =
      fmt::format("{} {} reserved {} on the GPU that rank {} trains on", is_one ? "rank" : "ranks",
                  in_ranges({visits.ranks.begin(), visits.ranks.end()}), human_bytes(visits.bytes),
                  visits.owner->rank);
  finding.evidence.emplace_back(
      "What is freed there stays cached, and each such process also has a CUDA context there, of "
      "0.3 to 1 GiB, which is not counted.");
  finding.fixes.push_back(
      {.change = "call torch.cuda.set_device(local_rank) before anything uses CUDA"});
  finding.fixes.push_back(
      {.change = "load checkpoints with map_location=\"cpu\"",
       .remark = "otherwise each tensor returns to the GPU that it was saved from"});
  return finding;
}

}  // namespace pinscope::analyzer
