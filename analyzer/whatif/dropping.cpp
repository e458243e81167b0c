// The program lets go of tensors that it has been keeping.

#include "analyzer/replay/holders.h"
#include "analyzer/whatif/edits.h"
#include "analyzer/whatif/passes.h"

namespace pinscope::analyzer {
namespace {

bool can_be_dropped(const Lifetime& block) {
  return belongs_to(block.purpose, Belonging::step, Belonging::batch) &&
         block.context.phase != Phase::setup;
}

// A path is sought only now and then, so the blocks that have it stand for all from their places.
std::set<StackId> places_kept_by(const Scenario& scenario, const std::string& path) {
  std::set<std::string> signatures;
  std::set<StackId> places;
  const Job& on_card = scenario.recorded.on_card;
  for (const Failure& failure : on_card.failures | std::views::reverse | std::views::take(1)) {
    for (const Lifetime& block : held_at(on_card, failure.memory, failure.tick).blocks) {
      if (on_card.code[on_card.code[block.keeper].path] == path)
        signatures.insert(on_card.code.signature(block.context.stack));
    }
  }
  const CodeTable& code = scenario.job.code;
  std::set<StackId> seen;
  for (const Lifetime& block : scenario.blocks) {
    const StackId stack = block.context.stack;
    if (can_be_dropped(block) && (code[code[block.keeper].path] == path ||
                                  (!signatures.empty() && seen.insert(stack).second &&
                                   signatures.contains(code.signature(stack)))))
      places.insert(stack);
  }
  return places;
}

// Where a forward pass, a backward pass or a step is over.
std::vector<Tick> turning_points(const Excerpt& recorded, ProcessId process) {
  std::vector<Tick> ticks = {kLastTick};
  for (const StepSign sign : {StepSign::optimizer, StepSign::backward, StepSign::model_call}) {
    for (const StepMark& mark : recorded.marks_of(process, sign)) ticks.push_back(mark.tick);
  }
  for (const Pass& pass : passes_of(recorded, process))
    ticks.insert(ticks.end(), {pass.begin - kHalfStep, pass.backward});
  std::ranges::sort(ticks);
  return ticks;
}

// The frames of a pass that ran out of memory hold its tensors for as long as the exception lives.
void drop_failed_passes(Scenario& scenario) {
  bool has_any = false;
  for (const Failure& failure : scenario.job.failures) {
    if (&failure == scenario.recorded.fatal_failure) continue;
    Tick begin = 0;
    for (const StepSign sign : {StepSign::optimizer, StepSign::backward, StepSign::batch}) {
      for (const StepMark& mark : scenario.recorded.marks_of(failure.moment.process, sign))
        begin = mark.tick < failure.tick ? std::max(begin, mark.tick) : begin;
    }
    for (ScenarioBlock& block : scenario.blocks) {
      if (block.process != failure.moment.process || block.born < begin ||
          !block.is_live_at(failure.tick) || !can_be_dropped(block))
        continue;
      scenario.end_early(block, failure.tick);
      has_any = true;
    }
  }
  if (!has_any) throw Refusal("the job caught no out-of-memory error");
  scenario.assume(
      "What a pass had made when it ran out of memory is freed before the job goes on.");
}

}  // namespace

void drop_kept(Scenario& scenario, const std::string& path) {
  if (path == kExceptionKey) return drop_failed_passes(scenario);
  const std::set<StackId> places = places_kept_by(scenario, path);
  if (places.empty())
    throw Refusal("no tensor is kept by '" + path + "'; the report's kept_by has the paths");

  std::map<std::size_t, Tick> needed_until;
  for (const ScenarioSave& save : scenario.saves) {
    Tick& until = needed_until[save.place];
    until = std::max(until, save.last_run.last);
  }
  std::map<ProcessId, std::vector<Tick>> turns;
  std::map<std::pair<ProcessId, StackId>, std::vector<ScenarioBlock*>> series;
  for (std::size_t i = 0; i < scenario.blocks.size(); ++i) {
    ScenarioBlock& block = scenario.blocks[i];
    if (!places.contains(block.context.stack) || !can_be_dropped(block)) continue;
    std::vector<Tick>& ticks = turns[block.process];
    if (ticks.empty()) ticks = turning_points(scenario.recorded, block.process);
    // A call is marked just after its first block.
    const Tick turn = *std::ranges::upper_bound(ticks, block.born + 2 * kTickStep);
    scenario.end_early(block, std::max(turn, needed_until[i]));
    series[{block.process, block.context.stack}].push_back(&block);
  }
  for (const auto& [place, blocks] : series) {
    if (!is_concatenation(blocks)) continue;
    for (ScenarioBlock* block : blocks) scenario.remove(*block);
  }
  scenario.assume("The program lets go of what '" + path +
                  "' keeps once the pass that made it is over.");
}

std::vector<ScenarioBlock*> joined_from(Scenario& scenario,
                                        std::span<ScenarioBlock* const> from_one_line) {
  constexpr std::size_t kFewestParts = 3;
  if (from_one_line.size() < kFewestParts) return {};
  const CodeTable& code = scenario.job.code;
  const Lifetime& first = *from_one_line.front();
  std::vector<ScenarioBlock*> joined;
  for (ScenarioBlock& block : scenario.blocks) {
    const Tensor& tensor = code.tensors[block.tensor];
    if (block.process != first.process || block.memory != first.memory || tensor.shape.empty() ||
        block.born < from_one_line[kFewestParts - 1]->born || !can_be_dropped(block))
      continue;
    if (!joined.empty() && joined.front()->is_live_at(block.born) &&
        block.context.module == joined.front()->context.module &&
        tensor.shape[0] == code.tensors[joined.front()->tensor].shape[0]) {
      joined.push_back(&block);
    } else if (block.requested >= kFewestParts * first.requested && code.is_joined(block.tensor)) {
      Bytes parts = 0;
      for (const ScenarioBlock* part : from_one_line)
        parts += part->is_live_at(block.born) ? part->requested : 0;
      if (parts == block.requested) joined.insert(joined.begin(), &block);
    }
  }
  return joined;
}

bool is_concatenation(std::span<ScenarioBlock* const> from_one_line) {
  constexpr std::size_t kFewestBlocks = 3;
  std::size_t rises = 0;
  for (std::size_t i = 1; i < from_one_line.size(); ++i)
    rises += from_one_line[i]->requested > from_one_line[i - 1]->requested ? 1 : 0;
  return from_one_line.size() >= kFewestBlocks && rises + 1 >= from_one_line.size() * 9 / 10 &&
         rises >= 2;
}

}  // namespace pinscope::analyzer
