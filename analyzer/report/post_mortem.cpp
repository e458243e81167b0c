#include "analyzer/report/post_mortem.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>

#include "analyzer/model/quantities.h"
#include "analyzer/report/describe.h"
#include "analyzer/table/segment_map.h"

namespace pinscope::analyzer {
namespace {

// The blocks that were live at `tick`, and those of some steps before it, in no order.
void for_each_recent_block(const Job& job, const Process& process, MemoryId memory, Tick tick,
                           const std::function<void(const Lifetime&)>& visit) {
  constexpr std::size_t kRows = 1 << 17;
  const Tick first = RowRuler(job.tables.partitions_of(memory)).around(tick, kRows).first;
  for_each_row(job, process, memory, {first, tick}, [&](const Lifetime& row) {
    if (row.is_block()) visit(row);
  });
}

std::vector<MemoryReport> host_memories_at(const Job& job, HostId host, Tick tick) {
  std::vector<MemoryReport> memories;
  for (const MemoryId id : job.memory_ids()) {
    if (job[id].host == host && is_on_host(job[id].space))
      memories.push_back(describe(job, id, held_at(job, id, tick)));
  }
  std::ranges::stable_sort(memories, std::greater{},
                           [](const MemoryReport& memory) { return memory.peaks.allocated; });
  return memories;
}

// A cgroup counts kills among all its processes, and a scheduler's own kill is counted nowhere.
Tick moment_of_kill(const Job& job, HostId id) {
  const Host& host = job.hosts[index(id)];
  const auto victim = std::ranges::find_if(job.processes, [&](const Process& process) {
    return process.host == id && process.has_stream && !process.exited &&
           (host.before_kill == 0 || process.ended >= host.before_kill);
  });
  const bool was_killed =
      job.run.end && (job.run.end->signal == SIGKILL || job.run.end->exit_code == 128U + SIGKILL);
  if (host.before_kill != 0)
    return victim != job.processes.end() || was_killed ? host.before_kill : 0;
  const Bytes limit = host.limit().value_or(UINT64_MAX);
  return was_killed && victim != job.processes.end() && host.peak_pss > limit / 10 * 8
             ? victim->ended
             : 0;
}

// Snapshots and stored traces do not have it. It is most likely that of the block before.
std::uint64_t stream_of(const Job& job, const Failure& failure) {
  if (failure.stream) return *failure.stream;
  std::pair<Tick, std::uint64_t> latest = {};
  for_each_recent_block(
      job, job[failure.moment.process], failure.memory, failure.tick,
      [&](const Lifetime& block) { latest = std::max(latest, {block.born, block.stream}); });
  return latest.second;
}

PostMortem of_failure(const Job& job, const Failure& failure) {
  PostMortem post_mortem = {.failure = &failure - job.failures.data()};
  if (!has_cache(failure.space)) {
    post_mortem.memory = host_memories_at(job, job[failure.moment.process].host, failure.tick);
    return post_mortem;
  }
  const Process& process = job[failure.moment.process];
  post_mortem.memory = {
      describe(job, failure.memory, held_at(job, failure.memory, failure.tick, &process))};
  if (failure.space == Space::device && failure.requested != 0 && !process.has_unseen_segments &&
      !process.has_uncached_device_blocks) {
    post_mortem.free_blocks = free_blocks_at(job, process, failure.memory, failure.tick,
                                             failure.requested, stream_of(job, failure));
  }
  return post_mortem;
}

}  // namespace

std::optional<PostMortem> post_mortem_of(const Job& job) {
  for (std::size_t i = 0; i < job.hosts.size(); ++i) {
    const auto host = static_cast<HostId>(i);
    if (const Tick tick = moment_of_kill(job, host))
      return PostMortem{.killed_on = host, .memory = host_memories_at(job, host, tick)};
  }
  const Failure* failure = principal_failure(job);
  return failure != nullptr ? std::optional(of_failure(job, *failure)) : std::nullopt;
}

FreeBlocks free_blocks_at(const Job& job, const Process& process, MemoryId memory, Tick tick,
                          Bytes requested, std::uint64_t stream) {
  Held held = held_at(job, memory, tick, &process);
  std::erase_if(held.segments, [](const Lifetime& segment) { return !segment.is_for_pytorch; });
  SegmentMap map(std::move(held.segments), held.blocks);
  // The block that was last taken from a segment shows whose stream it is.
  std::map<const MappedSegment*, std::pair<Tick, std::uint64_t>> latest;
  for_each_recent_block(job, process, memory, tick, [&](const Lifetime& block) {
    auto& known = latest[map.holder_of(block)];
    known = std::max(known, {block.born, block.stream});
  });
  FreeBlocks free = {map.free, map.largest_free};
  std::map<SiteId, Bytes> held_apart;
  for (const MappedSegment& mapped : map.segments) {
    free.count += mapped.gaps.size() - std::ranges::count(mapped.gaps, 0);
    if (mapped.segment.is_private) {
      free.in_private_pools += mapped.free;
    } else if (latest.contains(&mapped) && latest[&mapped].second != stream) {
      free.on_other_streams += mapped.free;
    } else if ((mapped.first_page == kSmallSegment) != (requested <= kLargestSmallRequest)) {
      free.in_other_pool += mapped.free;
    } else if (mapped.blocks.empty()) {
      free.in_small_segments += mapped.free;
    } else if (mapped.free != 0) {
      free.between_live_blocks += mapped.free;
      held_apart[std::ranges::min(mapped.blocks, {}, &Lifetime::born).context.site] += mapped.free;
    }
  }
  const auto worst =
      std::ranges::max_element(held_apart, {}, [](const auto& entry) { return entry.second; });
  if (worst != held_apart.end() && worst->second >= free.total / 2)
    free.held_apart_by = describe(job, worst->first);
  return free;
}

std::string why_unusable(const FreeBlocks& free) {
  std::vector<std::string> reasons;
  const auto add = [&](Bytes bytes, std::string_view reason) {
    if (bytes != 0 && bytes >= free.total / 20)
      reasons.push_back(fmt::format("{} {}", human_bytes(bytes), reason));
  };
  add(free.between_live_blocks,
      "is left over in segments that live tensors keep from being given back");
  add(free.in_small_segments, "is in segments that are each too small, and are never joined");
  add(free.in_private_pools, "is in the private pools of CUDA graphs");
  add(free.on_other_streams, "belongs to other streams");
  add(free.in_other_pool,
      "is for requests of another size, as PyTorch keeps those below and above 1 MiB apart");
  return fmt::format("{}", fmt::join(reasons, "; "));
}

}  // namespace pinscope::analyzer
