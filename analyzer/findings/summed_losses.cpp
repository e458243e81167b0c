// Accumulating losses, and not gradients, keeps the graph of every batch until the last.

#include "analyzer/findings/causes.h"
#include "analyzer/findings/detectors.h"
#include "analyzer/whatif/edits.h"

namespace pinscope::analyzer {

std::optional<Cause> summed_losses(const Evidence& whole_step) {
  const Predictor::Need& need = whole_step.predictor.need();
  const Peak* peak = whole_step.peak_of(Space::device);
  if (peak == nullptr || whole_step.recorded().completion != Completion::whole) return std::nullopt;
  const Steps batches(whole_step, *peak->process, StepSign::batch);
  const auto is_of_a_graph = [&](const Lifetime& block) {
    return peak->has(block) && block.saved_from != 0 &&
           belongs_to(block.purpose, Belonging::step, Belonging::batch);
  };
  // The batches of two loaders go through two places, so only one place's are counted together.
  std::map<StackId, std::set<std::uint64_t>> batches_by_stack;
  for (const Lifetime& block : need.held.blocks | std::views::filter(is_of_a_graph))
    batches_by_stack[block.context.stack].insert(batches.before(block.born));
  std::erase_if(batches_by_stack, [](const auto& entry) { return entry.second.size() < 2; });

  Bytes bytes = 0;
  std::size_t count = 0;
  const Lifetime* last = nullptr;
  for (const Lifetime& block : need.held.blocks | std::views::filter(is_of_a_graph)) {
    const auto of_stack = batches_by_stack.find(block.context.stack);
    if (of_stack == batches_by_stack.end()) continue;
    bytes += block.requested;
    count = std::max(count, of_stack->second.size());
    if (last == nullptr || block.born > last->born) last = &block;
  }
  if (last == nullptr || bytes < need.memory.peaks.allocated / 2 ||
      !is_one_graph_at(whole_step, last->born))
    return std::nullopt;

  Fix fix = whole_step.fix_by("call backward() on the loss of each batch, and not on their sum",
                              [&](Scenario& scenario) {
                                for (ScenarioBlock& block : scenario.blocks) {
                                  const Tick next_batch = batches.end_after(block.born);
                                  if (is_of_a_graph(block) && block.context.phase != Phase::setup &&
                                      next_batch < block.saved_until)
                                    scenario.end_early(block, next_batch);
                                }
                                hold_gradients(scenario);
                              });
  fix.remark = "the gradients add up to the same, unless the loss compares batches";
  return Cause{.sentence = fmt::format("One backward() is for {} batches, so the graphs of all of "
                                       "them are alive at once, and hold {}.",
                                       count, human_bytes(bytes)),
               .where = call_of_the_model(whole_step.job, *last),
               .fix = std::move(fix)};
}

}  // namespace pinscope::analyzer
