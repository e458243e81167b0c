#include "analyzer/report/ranks.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/model/quantities.h"

namespace pinscope::analyzer {
namespace {

constexpr std::uint32_t kLargestWorld = 1 << 20;

bool is_outlier(Bytes peak, Bytes median) {
  const Bytes distance = std::max(peak, median) - std::min(peak, median);
  return distance >= kMiB && distance > median / 5;
}

}  // namespace

std::optional<std::uint32_t> world_size_of(const Process& process) {
  for (const char* key : {"world_size", "WORLD_SIZE"}) {
    const auto entry = process.properties.find(key);
    if (entry == process.properties.end()) continue;
    const std::uint64_t size = std::strtoull(entry->second.c_str(), nullptr, 10);
    if (size != 0 && size <= kLargestWorld) return size;
  }
  return std::nullopt;
}

std::optional<RanksReport> describe_ranks(const Job& job, const Report& report) {
  RanksReport ranks;
  for (const Process& process : job.processes)
    ranks.world_size = std::max(ranks.world_size, world_size_of(process));
  const bool has_device = std::ranges::any_of(report.memory, [](const MemoryReport& memory) {
    return memory.space == Space::device && memory.peaks.allocated != 0;
  });
  ranks.space = has_device ? Space::device : Space::cpu;

  // A rank that was restarted has the higher of its peaks.
  std::map<std::uint32_t, RankPeak> by_rank;
  for (const ProcessReport& process : report.processes) {
    if (process.kind != ProcessKind::main || !process.rank) continue;
    RankPeak& peak = by_rank.try_emplace(*process.rank, *process.rank, process.host).first->second;
    for (const MemoryReport& memory : process.memory) {
      if (memory.space == ranks.space && memory.peaks.allocated > peak.bytes)
        peak = {*process.rank, process.host, memory.peaks.allocated};
    }
  }
  if (job.run.properties.contains("world_size")) return std::nullopt;  // one stood for them all
  if (by_rank.empty() || std::max<std::size_t>(by_rank.size(), ranks.world_size.value_or(0)) < 2)
    return std::nullopt;
  for (std::uint32_t rank = 0; rank < ranks.world_size; ++rank) {
    if (!by_rank.contains(rank)) ranks.missing.push_back(rank);
  }

  std::vector<RankPeak> peaks;
  peaks.reserve(by_rank.size());
  for (const auto& [rank, peak] : by_rank) peaks.push_back(peak);
  std::ranges::stable_sort(peaks, std::greater{}, &RankPeak::bytes);
  ranks.seen = peaks.size();
  ranks.worst = peaks.front();
  ranks.median = peaks[peaks.size() / 2].bytes;
  ranks.least = peaks.back().bytes;
  std::ranges::copy_if(peaks, std::back_inserter(ranks.outliers),
                       [&](const RankPeak& peak) { return is_outlier(peak.bytes, ranks.median); });
  return ranks;
}

std::string in_ranges(const std::vector<std::uint32_t>& sorted) {
  constexpr int kMostRanges = 8;
  std::string text;
  std::size_t first = 0;
  for (int ranges = 0; ranges < kMostRanges && first < sorted.size(); ++ranges) {
    std::size_t last = first;
    while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", sorted[first]);
    if (last != first) text += fmt::format("-{}", sorted[last]);
    first = last + 1;
  }
  return first == sorted.size() ? text : fmt::format("{} and {} more", text, sorted.size() - first);
}

}  // namespace pinscope::analyzer
