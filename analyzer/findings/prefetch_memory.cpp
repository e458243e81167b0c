// Batches that wait in a loader's queues are a large share of the job's host memory.

#include "analyzer/findings/detectors.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/host_memory.h"
#include "analyzer/report/loader_pace.h"

namespace pinscope::analyzer {
namespace {

constexpr Bytes kWorthSaying = 96 * kMiB;
constexpr Bytes kLarge = 256 * kMiB;

// The part of a batch's storage that its tensors cover, by each worker's first batch.
double share_in_use(const Job& job, LoaderId loader) {
  double most = 0;
  for (const Process& process : job.processes) {
    const auto share = process.properties.find("batch_share_of_storage");
    if (process.worker_of && process.worker_of->loader == loader &&
        share != process.properties.end())
      most = std::max(most, std::strtod(share->second.c_str(), nullptr));
  }
  return most > 0 ? most : 1;
}

void blame_views(const Evidence& evidence, LoaderId loader, Bytes batch, double share,
                 Finding& finding) {
  SiteTally sites;
  for (const Lifetime& block : evidence.blocks()) {
    if (block.slot.loader == loader && block.space == Space::cpu)
      sites.add(block.context.site, block.requested);
  }
  if (const std::optional<SourceLocation> where = sites.largest(evidence.job))
    finding.where = where;
  finding.evidence.push_back(fmt::format(
      "The samples are only {} of each batch of {}. They are views of the larger tensors that this "
      "line makes, and a worker sends the whole storage of a view.",
      human_bytes(static_cast<Bytes>(static_cast<double>(batch) * share)), human_bytes(batch)));
  const auto before = static_cast<double>(finding.bytes);
  finding.fixes.push_back({"clone() each sample where it is sliced from a larger tensor",
                           {{"the queues", before, before * share}}});
}

std::optional<Finding> queued(const Evidence& evidence, LoaderId id) {
  const Loader& loader = evidence.job[id];
  const Host& host = evidence.job.hosts[index(evidence.job[loader.process].host)];
  const std::uint32_t workers = loader.settings.num_workers;
  const std::uint32_t depth = loader.settings.prefetch_factor.value_or(0);
  if (workers * depth < 2) return std::nullopt;

  // A batch that is pinned has left shared memory, so the two are not added.
  const bool is_pinned = loader.in_use.allocated[index(Space::pinned)] >
                         loader.in_use.allocated[index(Space::shared)] / 2;
  const Space space = is_pinned ? Space::pinned : Space::shared;
  std::vector<std::pair<Tick, std::int64_t>> changes;
  for (const Lifetime& block : evidence.blocks()) {
    if (block.slot.loader != id || block.space != space || block.left_slot == block.born ||
        is_of_the_data_set(evidence.job, block))
      continue;
    changes.insert(changes.end(), {{block.born, block.allocated},
                                   {block.left_slot != 0 ? block.left_slot : block.died,
                                    -static_cast<std::int64_t>(block.allocated)}});
  }
  const Bytes bytes = peak_of_sum(std::move(changes));
  const Bytes batch = std::max<Bytes>(loader.in_use.allocated[index(space)], 1);
  const std::uint64_t ranks = ranks_on(evidence.report, host.name);
  // What waits in shared memory is mapped nowhere, and so in no process's PSS.
  const Bytes whole =
      std::max(host.peak_pss.value_or(0) / ranks + (is_pinned ? 0 : bytes), bytes + batch);
  if (bytes < kWorthSaying || bytes < whole / 10 || bytes < 2 * batch) return std::nullopt;

  Finding finding = evidence.about(id);
  finding.space = space;
  finding.bytes = bytes;
  finding.message = fmt::format("batches that wait in the loader's queues hold {} of {} memory",
                                human_bytes(bytes), name_of(space));
  finding.evidence.push_back(
      fmt::format("That is {} x {} x {} a batch{}. It grows with either setting, and with each "
                  "rank on the host.",
                  counted(workers, "worker"), counted(depth, "prefetch slot"), human_bytes(batch),
                  bytes < batch * workers * depth / 10 * 9 ? ", not all of them full" : ""));
  const double share = is_pinned ? 1 : share_in_use(evidence.job, id);
  const bool has_views = share <= 0.5;
  if (has_views) blame_views(evidence, id, batch, share, finding);
  add_fix(finding, shallower_queues(evidence, id));
  add_fix(finding, fewer_workers(evidence, id));
  // Queues that the loop drains are needed.
  const bool can_shrink = !finding.fixes.empty() && steady_wait(evidence.job, id).keeps_up();
  const bool is_waste = has_views || (can_shrink && bytes >= whole / 4);
  finding.severity = is_waste && bytes >= kLarge ? Severity::warning : Severity::info;
  if (finding.fixes.empty())
    finding.fixes.push_back({"make batches smaller, as with uint8 that is converted on the GPU"});
  if (is_pinned) finding.shown_with = FindingId::pinned_rounding;
  return finding;
}

}  // namespace

std::optional<Finding> find_prefetch_memory(const Evidence& evidence) {
  std::optional<Finding> worst;
  for (const LoaderId loader : evidence.loaders()) keep_worse(worst, queued(evidence, loader));
  return worst;
}

}  // namespace pinscope::analyzer
