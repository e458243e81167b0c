// Tensors that nothing uses wait for Python's cycle collector.

#include <set>

#include "analyzer/findings/collected.h"
#include "analyzer/findings/detectors.h"

namespace pinscope::analyzer {
namespace {

std::optional<Finding> cycle(const Case& evidence, const Peak& peak,
                             const Collected& is_collected) {
  const Steps steps(*peak.process);
  const Position moment = at(peak.tick);
  std::vector<const Life*> waiting;
  std::set<std::uint64_t> occasions;
  for (const Life& life : evidence.lives()) {
    if (!peak.has(life) || !is_collected(life)) continue;
    occasions.insert(steps.beats().empty() ? life.recorded->born : steps.before(life.born));
    if (life.born < moment && life.died > moment &&
        (steps.beats().empty() || steps.between(life.born, moment) != 0))
      waiting.push_back(&life);
  }
  Bytes bytes = 0;
  SiteTally sites;
  for (const Life* life : waiting) {
    bytes += life->requested;
    sites.add(life->context.site, life->requested);
  }
  // Once, as in an import during the first step, is no habit.
  if (occasions.size() < 3 || waiting.size() < 2 || bytes < kWorthAWarning / 2 ||
      bytes < peak.memory.peaks.allocated / 20)
    return std::nullopt;

  Finding finding = evidence.about(peak);
  finding.severity = bytes >= kWorthAWarning ? Severity::warning : Severity::info;
  finding.bytes = bytes;
  finding.where = sites.largest(evidence.job);
  finding.message = fmt::format("{} of the {} peak was waiting for Python's cycle collector",
                                human_bytes(bytes), name_of(peak.memory.space));
  finding.evidence.push_back(
      fmt::format("{} from earlier in the run were freed only when it ran: an object that refers "
                  "to itself holds them. "
                  "The collector counts objects and not bytes, so it runs late.",
                  counted(waiting.size(), "tensor")));
  Fix fix = evidence.fix_by(
      "break the cycle, with weakref or by deleting the reference", [&](Scenario& scenario) {
        std::map<std::pair<ProcessId, StackId>, Life*> previous;
        for (Life& life : scenario.lives) {
          if (life.recorded == nullptr || !is_collected(life) || life.context.phase == Phase::setup)
            continue;
          // A variable holds its tensor until it is given the next one.
          Life* before = std::exchange(previous[{life.process, life.context.stack}], &life);
          if (before != nullptr)
            scenario.end_early(*before,
                               std::max(life.born + 0.5,
                                        steps.beats().empty() ? 0 : steps.end_after(before->born)));
        }
      });
  if (steps.beats().empty() && fix.effects.empty())
    fix.effects.push_back(
        {std::string(name_of(peak.memory.space)), static_cast<double>(peak.memory.peaks.allocated),
         static_cast<double>(peak.memory.peaks.allocated - bytes + waiting.back()->requested)});
  finding.fixes = {fix, {"call gc.collect() after each step", {}, "which is slow"}};
  return finding;
}

}  // namespace

std::optional<Finding> find_reference_cycle(const Case& evidence) {
  const Collected is_collected(evidence);
  std::optional<Finding> worst;
  for (const Peak* peak : evidence.compute_peaks())
    keep_worse(worst, cycle(evidence, *peak, is_collected));
  return worst;
}

}  // namespace pinscope::analyzer
