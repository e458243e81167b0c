// Gradient accumulation: smaller passes, all but the first of which run beside the gradients.

#include <fmt/format.h>

#include "analyzer/whatif/edits.h"
#include "analyzer/whatif/passes.h"

namespace pinscope::analyzer {
namespace {

void hold_gradients_through(Scenario& scenario, ProcessId process, const Pass& pass,
                            const std::vector<std::size_t>& gradients) {
  // Those of the step before may be dropped only after the forward pass.
  Tick from = pass.begin - kHalfStep;
  for (const std::size_t place : gradients) {
    const Tick died = scenario.blocks[place].died;
    if (died < pass.backward) from = std::max(from, died + kHalfStep);
  }
  for (const std::size_t place : gradients) {
    const ScenarioBlock made = scenario.blocks[place];
    if (made.process != process || made.born < pass.backward || made.born > pass.end ||
        made.died < pass.end || made.is_removed)
      continue;
    // The new one is there too, until it has been added.
    scenario.add(made, made.space, made.requested, from,
                 std::max(made.became_gradient, made.born + kHalfStep));
  }
}

}  // namespace

void hold_gradients(Scenario& scenario) {
  std::map<ProcessId, std::vector<std::size_t>> gradients;
  for (std::size_t i = 0; i < scenario.recorded.blocks.size(); ++i) {
    if (scenario.blocks[i].purpose == Purpose::gradient)
      gradients[scenario.blocks[i].process].push_back(i);
  }
  for (const auto& [process, all] : gradients) {
    // Only those from the pass before onwards matter to a pass.
    auto first = all.begin();
    Tick previous = 0;
    for (const Pass& pass : passes_of(scenario.recorded, process)) {
      const auto born = [&](std::size_t place) { return scenario.blocks[place].born; };
      first =
          std::ranges::lower_bound(first, all.end(), std::exchange(previous, pass.begin), {}, born);
      const auto last = std::ranges::upper_bound(first, all.end(), pass.end, {}, born);
      if (pass.backward != 0) hold_gradients_through(scenario, process, pass, {first, last});
    }
  }
}

void accumulate(Scenario& scenario, std::uint32_t parts, std::span<const LoaderId> loaders) {
  if (parts == 1) return;
  const std::uint64_t size =
      loaders.empty() ? 1 : scenario.job[loaders.front()].settings.batch_size.value_or(1);
  if (size > 1 && parts > size)
    throw Refusal(fmt::format("a batch of {} cannot be split into {} parts", size, parts));
  const std::uint64_t largest_part = (size + parts - 1) / parts;
  scale_passes(
      scenario,
      size > 1 ? static_cast<double>(largest_part) / static_cast<double>(size) : 1.0 / parts,
      Stage::training, loaders);
  hold_gradients(scenario);
  scenario.assume(fmt::format(
      "Each step makes {} forward and backward passes, over equal parts of its batch.", parts));
}

}  // namespace pinscope::analyzer
