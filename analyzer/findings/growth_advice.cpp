// What to do about memory that piles up, by what it is and what keeps it.

#include "analyzer/findings/growth.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

struct Advice {
  std::string change;
  std::string remark;
};

Advice advice_on_growth(const Evidence& evidence, const Finding& finding,
                        const GrowthSeries& series, bool is_evaluation) {
  // torch.cat needs its parts and its result at once.
  const bool host_has_room = std::ranges::all_of(evidence.job.hosts, [&](const Host& host) {
    return 2 * finding.bytes < host.limit().value_or(UINT64_MAX);
  });
  const bool can_move = finding.space == Space::device && !series.is_from_graphs;
  const std::string on_the_cpu =
      can_move && host_has_room ? "move what you need later to the CPU" : "";

  if (can_move && series.is_read_later) {
    return {"keep them on the CPU, and move only what a step reads",
            host_has_room ? "or drop those that are not read again"
                          : "only on a host with more memory than this one"};
  }
  if (is_evaluation && finding.library_line &&
      contains_any(finding.library_line->file, {"/transformers/"}))
    return {"give Trainer a preprocess_logits_for_metrics that reduces the logits, as with argmax"};
  if (contains_any(finding.kept_by, {"_hooks[*]"})) {
    return {
        "remove each hook with handle.remove() once it has served, or register one and empty its "
        "list at each step"};
  }
  if (series.are_logits && !series.is_from_graphs)
    return {
        "reduce the logits before you keep them, as with argmax or a running sum of the metric"};
  // Each result takes the place of the last, unlike those that are kept in a list.
  if (series.are_joined && std::ranges::max(series.blocks) <= 2 && !on_the_cpu.empty())
    return {
        "collect the parts in a list on the CPU, and call torch.cat once; or keep a running sum"};
  if (!series.is_from_graphs && finding.where &&
      contains_any(finding.where->text, {"deepcopy", "state_dict"}))
    return {"keep only the latest copy, or write the copies to disk", on_the_cpu};
  // The innermost container does not hold the tensors, but objects that each keep one.
  const std::size_t item = finding.kept_by.rfind("[*]");
  if (!series.is_from_graphs && item != std::string::npos &&
      finding.kept_by.substr(item).starts_with("[*]."))
    return {"delete that attribute once it has been used, or keep fewer objects that have it",
            on_the_cpu};
  return {
      finding.kept_by.empty()
          ? "keep a number or a running sum, not each tensor; or write them out as they come"
          : "keep a number or a running sum there, not each tensor; or empty or reset it as you go",
      on_the_cpu};
}

void stop_growth(Scenario& scenario, const Growing& growing, const Steps& of_loop) {
  std::set<GrowthSource> sources;
  for (const auto* entry : growing) sources.insert(entry->first);
  std::map<std::tuple<GrowthSource, StackId, bool>, std::vector<ScenarioBlock*>> by_stack;
  for (ScenarioBlock& block : scenario.blocks) {
    if (!sources.contains(source_of(block))) continue;
    const bool is_joined = scenario.job.code.is_joined(block.tensor);
    by_stack[{source_of(block), block.context.stack, is_joined}].push_back(&block);
  }
  for (const std::vector<ScenarioBlock*>& blocks : by_stack | std::views::values) {
    const bool is_concatenated = is_concatenation(blocks);
    const std::vector<ScenarioBlock*> joined = joined_from(scenario, blocks);
    // What is far larger than all the parts compares them with each other, so no sum replaces it.
    const Bytes largest = joined.empty() ? 0 : 2 * joined.front()->requested;
    for (ScenarioBlock* whole : joined) {
      if (whole->requested <= largest) scenario.remove(*whole);
    }
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      ScenarioBlock& block = *blocks[i];
      // A variable holds its tensor through the step, and until it is given the next.
      const Tick end_of_step = of_loop.end_after(block.born);
      const Tick replaced = i + 1 < blocks.size() ? blocks[i + 1]->born + kHalfStep : kLastTick;
      // Where the trace was thinned, the end of its step is not known.
      scenario.end_early(block, scenario.job.run.is_thinned_at(block.born)
                                    ? block.born + kQuarterStep
                                    : std::clamp(replaced, end_of_step,
                                                 of_loop.end_after(end_of_step + kHalfStep)));
      if (is_concatenated) scenario.remove(block);
    }
  }
}

void add_fix_of_views(const Evidence& evidence, const Growing& growing, const Steps& of_loop,
                      double share, Finding& finding) {
  std::set<StackId> kept;
  for (const Lifetime& block : evidence.blocks()) {
    if (source_of(block) == growing.front()->first && of_loop.between(block.born, block.died) >= 2)
      kept.insert(block.context.stack);
  }
  finding.evidence.push_back(
      fmt::format("Only views are kept, which cover {} of those tensors, but a view keeps its "
                  "whole tensor alive.",
                  percent(share, 1)));
  finding.fixes.push_back(
      evidence.fix_by("clone() each slice before you keep it", [&](Scenario& scenario) {
        for (std::size_t i = 0; i < evidence.blocks().size(); ++i) {
          const Lifetime& block = evidence.blocks()[i];
          if (!kept.contains(block.context.stack)) continue;
          scenario.end_early(scenario.blocks[i], block.born + kHalfStep);
          scenario.add(block, block.space,
                       static_cast<Bytes>(static_cast<double>(block.requested) * share),
                       block.born + kQuarterStep, block.died);
        }
      }));
}

}  // namespace

void add_fixes_of_growth(const Evidence& evidence, const Growing& growing, const Steps& of_loop,
                         bool is_evaluation, Finding& finding) {
  const GrowthSeries& series = growing.front()->second;
  if (const double share = series.keepers.share_in_use(evidence.job.code); share <= 0.5)
    add_fix_of_views(evidence, growing, of_loop, share, finding);
  const auto [change, remark] = advice_on_growth(evidence, finding, series, is_evaluation);
  add_fix(
      finding,
      evidence.fix_by(change, [&](Scenario& scenario) { stop_growth(scenario, growing, of_loop); }),
      remark);
}

// Predictions play only tensors, so this one is a subtraction.
void add_fix_of_heap_growth(const Evidence& evidence, const Process& process, Bytes gained,
                            Finding& finding) {
  Fix fix = {contains_any(finding.kept_by, {"lru_cache"})
                 ? "give lru_cache a small maxsize, or do without it"
                 : "keep only what is needed of these objects, bound their number, or write them "
                   "out as they come"};
  if (finding.library_line && contains_any(finding.library_line->file, {"/numpy/"}))
    fix.remark = "a slice keeps its whole array alive, unless you copy() it";
  for (const MemoryShare& share : process.memories) {
    const Bytes peak = share.account.peaks.allocated;
    if (evidence.job[share.memory].space == Space::heap)
      fix.effects.push_back({process.worker_of ? "a worker's heap" : "heap",
                             static_cast<double>(peak),
                             static_cast<double>(peak - std::min(peak, gained))});
  }
  finding.fixes.push_back(std::move(fix));
}

}  // namespace pinscope::analyzer
