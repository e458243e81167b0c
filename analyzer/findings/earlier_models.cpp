// A model is built again, as for each fold or trial, while those before it are still alive.

#include "analyzer/findings/detectors.h"
#include "analyzer/report/reruns.h"
#include "analyzer/report/tensors.h"

namespace pinscope::analyzer {
namespace {

// When a line made parameters again, after the model had run since it last did.
std::set<Tick> rebuilds_before(const Evidence& evidence, const Peak& peak, SiteTally& sites) {
  std::map<SiteId, Tick> last_made;
  std::set<Tick> rebuilds;
  Tick last_run = 0;
  for (const Lifetime& block : evidence.blocks()) {
    if (block.born > peak.tick) break;
    if (!peak.has(block)) continue;
    if (block.purpose == Purpose::activation && block.context.module != ModuleId::none)
      last_run = block.born;
    if (block.purpose != Purpose::parameter || block.context.module != ModuleId::none ||
        is_a_spare_copy(evidence.job.code, block))
      continue;
    const auto [last, is_new] = last_made.try_emplace(block.context.site, block.born);
    if (std::exchange(last->second, block.born) > last_run) continue;
    if (rebuilds.empty() || *rebuilds.rbegin() < last_run) rebuilds.insert(block.born);
    sites.add(block.context, block.requested);
  }
  return rebuilds;
}

// A failure gets the widest search for references.
std::string keeper_at_failure(const Job& job) {
  const Failure* failure = fatal_device_failure(job);
  if (failure == nullptr) return {};
  KeeperTally keepers;
  for (const Lifetime& block :
       held_at(job, failure->memory, failure->tick, &job[failure->moment.process]).blocks) {
    if (block.purpose == Purpose::parameter) keepers.add(block);
  }
  return keepers.largest(job.code);
}

}  // namespace

std::optional<Finding> find_earlier_models(const Evidence& evidence) {
  const Peak* peak = evidence.model_peak();
  if (peak == nullptr) return std::nullopt;
  SiteTally sites;
  const std::set<Tick> rebuilds = rebuilds_before(evidence, *peak, sites);
  if (rebuilds.empty()) return std::nullopt;
  const Tick latest = *rebuilds.rbegin();
  std::set<SiteId> lines;
  for (const Lifetime& block : evidence.blocks()) {
    if (peak->has(block) && block.purpose == Purpose::parameter && block.born >= latest)
      lines.insert(block.context.site);
  }
  const auto is_earlier_weight = [&](const Lifetime& block) {
    return peak->has(block) && block.born < latest && block.purpose == Purpose::parameter &&
           lines.contains(block.context.site);
  };
  // Beside models that only judge another one, the gradients and the state are that other one's.
  const bool have_trained = std::ranges::any_of(evidence.blocks(), [&](const Lifetime& block) {
    return is_earlier_weight(block) && block.saved_from != 0;
  });
  const auto is_earlier = [&](const Lifetime& block) {
    return is_earlier_weight(block) ||
           (have_trained && peak->has(block) && block.born < latest &&
            (block.purpose == Purpose::gradient || block.purpose == Purpose::optimizer_state));
  };

  Finding finding = evidence.about(*peak);
  KeeperTally keepers;
  Bytes parameters = 0;
  for (const Lifetime& block : evidence.blocks() | std::views::filter(is_earlier)) {
    if (!block.is_live_at(peak->tick)) continue;
    // One that a later graph has saved is still at work, as a teacher is.
    if (block.saved_until > latest) return std::nullopt;
    finding.bytes += block.requested;
    parameters += block.purpose == Purpose::parameter ? block.requested : 0;
    keepers.add(block);
  }
  if (parameters < finding.bytes / 8 ||
      finding.bytes < std::max(kWorthAWarning, peak->memory.peaks.allocated / 10))
    return std::nullopt;

  finding.severity = evidence.is_short_of(*peak) ? Severity::warning : Severity::info;
  finding.kept_by = keepers.largest(evidence.job.code);
  if (finding.kept_by.empty()) finding.kept_by = keeper_at_failure(evidence.recorded().on_card);
  sites.locate(evidence.job, finding);
  finding.message = fmt::format("this line builds a model {}, and the earlier ones still hold {}",
                                counted(rebuilds.size() + 1, "time"), human_bytes(finding.bytes));
  finding.evidence.push_back(fmt::format(
      "That is their weights, and any gradients and optimizer state.{}",
      finding.kept_by.empty() ? "" : fmt::format(" Most is kept by {}.", finding.kept_by)));
  finding.fixes.push_back(evidence.fix_by(
      finding.kept_by.find("lru_cache") != std::string::npos
          ? "call cache_clear(), or give each model its own cache, as an lru_cache on a method "
            "keeps self"
          : "drop every reference to a model and its optimizer before the next is built",
      [&](Scenario& scenario) {
        for (ScenarioBlock& block : scenario.blocks) {
          if (is_earlier(block))
            scenario.end_early(block, *rebuilds.upper_bound(block.born) - kHalfStep);
        }
      }));
  finding.fixes.back().remark = finding.kept_by.empty()
                                    ? "and call gc.collect(), as they may be in a reference cycle"
                                    : "keep a state_dict() on the CPU if you need it later";
  return finding;
}

}  // namespace pinscope::analyzer
