// One graph spans many turns of a loop over the same weights, as a recurrent model's does.

#include "analyzer/findings/causes.h"
#include "analyzer/report/describe.h"

namespace pinscope::analyzer {
namespace {

constexpr std::size_t kManyTurns = 32;

// Layers in a loop have weights of their own, and so are no such turns.
std::size_t most_uses_of_a_weight(const Evidence& evidence, Tick tick) {
  std::map<std::size_t, std::size_t> uses;
  std::size_t most = 0;
  for (const ScenarioSave& save : evidence.saves()) {
    if (save.saved <= tick && tick < save.released &&
        evidence.blocks()[save.place].purpose == Purpose::parameter)
      most = std::max(most, ++uses[save.place]);
  }
  return most;
}

}  // namespace

bool is_one_graph_at(const Evidence& evidence, Tick tick) {
  return std::ranges::all_of(evidence.saves(), [&](const ScenarioSave& save) {
    return save.saved > tick || save.released < tick ||
           (save.first_run.first > tick && save.first_run.first == save.last_run.first);
  });
}

std::optional<Cause> unrolled_loop(const Evidence& whole_step) {
  const Predictor::Need& need = whole_step.predictor.need();
  const Peak* peak = whole_step.peak_of(Space::device);
  if (peak == nullptr || whole_step.recorded().completion != Completion::whole) return std::nullopt;
  const Steps passes(whole_step, *peak->process, StepSign::backward);
  std::map<StackId, std::vector<const Lifetime*>> by_stack;
  for (const Lifetime& block : need.held.blocks) {
    if (block.ended_with_graph && belongs_to(block.purpose, Belonging::step, Belonging::batch))
      by_stack[block.context.stack].push_back(&block);
  }
  std::erase_if(by_stack, [](const auto& entry) { return entry.second.size() < kManyTurns; });
  Bytes bytes = 0;
  SiteTally sites;
  std::size_t turns = SIZE_MAX;
  Tick last = 0;
  for (const auto& [stack, blocks] : by_stack) {
    turns = std::min(turns, blocks.size());
    for (const Lifetime* block : blocks) {
      bytes += block->requested;
      sites.add(block->context.site, block->requested);
      last = std::max(last, block->born);
    }
  }
  // One call may make several blocks.
  turns = std::min(turns, most_uses_of_a_weight(whole_step, last));
  if (bytes < need.memory.peaks.allocated / 2 || turns < kManyTurns ||
      !is_one_graph_at(whole_step, last))
    return std::nullopt;

  Cause cause = {
      .sentence = fmt::format(
          "This line runs about {} times with the same weights before backward(), and the "
          "graph keeps what each turn saved, {} in all.",
          turns, human_bytes(bytes)),
      .where = sites.largest(whole_step.job)};
  for (std::size_t parts = 2; parts <= turns && (!cause.fix || cause.fix->is_enough == false);
       parts *= 2) {
    cause.fix = whole_step.fix_by(
        fmt::format("call backward() every {} turns, and detach() any state that is carried on",
                    turns / parts),
        [&](Scenario& scenario) {
          std::map<std::pair<StackId, std::uint64_t>, std::size_t> made;
          for (ScenarioBlock& block : scenario.blocks) {
            const auto usual = by_stack.find(block.context.stack);
            if (usual != by_stack.end() && block.ended_with_graph &&
                ++made[{block.context.stack, passes.before(block.born)}] >
                    usual->second.size() / parts)
              scenario.remove(block);
          }
        });
    cause.fix->remark = "gradients then reach back only that far";
  }
  const std::optional<LoaderId> loader = whole_step.predictor.main_loader();
  cause.is_second_choice = loader && whole_step.job[*loader].settings.batch_size > 1U;
  return cause;
}

}  // namespace pinscope::analyzer
