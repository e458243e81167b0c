// What grows with the batch: the batch, and all that is computed from it, unless it has the shape
// of a weight.

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzer/whatif/edits.h"

namespace pinscope::analyzer {
namespace {

class BatchShapes {
 public:
  BatchShapes(const Scenario& scenario, std::span<const LoaderId> loaders)
      : scenario_(scenario), loaders_(loaders) {
    for (const Lifetime& block : scenario.blocks) {
      if (block.purpose == Purpose::parameter) weights_.insert(block.requested);
    }
    find_casts_of_weights();
    for (std::size_t i = 0; i < scenario.blocks.size(); ++i) {
      const Lifetime& block = scenario.blocks[i];
      // As a weight is that lives on the host, and is copied to the GPU for each pass.
      if (block.upload_of == UploadOf::stored && !belongs_to(block.purpose, Belonging::batch))
        copies_of_weights_.insert(i);
      if (block.purpose == Purpose::activation && !copies_of_weights_.contains(i))
        activations_.insert(block.requested);
    }
    for (const ScenarioSave& save : scenario.saves) {
      if (save.bytes * 2 <= scenario.blocks[save.place].requested) sliced_.insert(save.place);
    }
  }

  bool grows(std::size_t place) const {
    const Lifetime& block = scenario_.blocks[place];
    if (block.slot.loader != LoaderId::none)
      return std::ranges::count(loaders_, block.slot.loader) != 0;
    if (copies_of_weights_.contains(place)) return false;
    // Without a loader, what setup made for the model or the loss to read is the batch itself.
    if (block.context.phase == Phase::setup) {
      return loaders_.empty() && !sliced_.contains(place) &&
             (block.purpose == Purpose::model_input ||
              ((block.purpose == Purpose::unknown || block.purpose == Purpose::dataset) &&
               block.saved_from != 0));
    }
    switch (block.purpose) {
      case Purpose::backward_temporary:
        return !is_gradient(block) && !has_only_a_weights_size(block);
      case Purpose::unknown:
      case Purpose::packed:
      case Purpose::offloaded:
        return !has_only_a_weights_size(block);
      case Purpose::activation:
      case Purpose::estimated_workspace:
      case Purpose::model_input:
      case Purpose::batch:
        return true;
      default:
        return false;
    }
  }

 private:
  bool has_only_a_weights_size(const Lifetime& block) const {
    return (weights_.contains(block.requested) || weights_.contains(2 * block.requested)) &&
           !activations_.contains(block.requested);
  }

  // One that is added to an existing gradient never becomes one itself.
  bool is_gradient(const Lifetime& block) const {
    return block.purpose == Purpose::gradient ||
           (weights_.contains(block.requested) &&
            scenario_.job.code[block.freed_in] == "AccumulateGrad");
  }

  // Under autocast: a weight's copy, and the gradient that is computed for that copy.
  void find_casts_of_weights() {
    for (std::size_t i = 0; i < scenario_.recorded.blocks.size(); ++i) {
      const Lifetime& copy = scenario_.blocks[i];
      const std::optional<std::size_t> source =
          scenario_.recorded.block_born_at(copy.cast_from, copy.process);
      if (!source) continue;
      const Purpose purpose = scenario_.blocks[*source].purpose;
      if (purpose == Purpose::parameter || purpose == Purpose::buffer ||
          copies_of_weights_.contains(*source))
        copies_of_weights_.insert(i);
      if (is_gradient(copy)) copies_of_weights_.insert(*source);
    }
  }

  const Scenario& scenario_;
  std::span<const LoaderId> loaders_;
  std::set<Bytes> weights_;
  std::set<Bytes> activations_;
  std::set<std::size_t> sliced_;
  std::set<std::size_t> copies_of_weights_;
};

Bytes scaled(Bytes bytes, double factor) {
  constexpr Bytes kLargestScalar = 8;
  constexpr double kLargestBlock = 0x1p46;
  if (bytes <= kLargestScalar) return bytes;
  return std::llround(std::min(static_cast<double>(bytes) * factor, kLargestBlock));
}

// Those that outlive two passes, or that torch.cat has made of such.
std::set<const ScenarioBlock*> collected_in(Scenario& scenario, Stage stage) {
  const bool trains = stage == Stage::training && !scenario.saves.empty();
  const StepSign sign = trains ? StepSign::backward : StepSign::model_call;
  std::set<const ScenarioBlock*> collected;
  std::map<std::pair<ProcessId, StackId>, std::vector<ScenarioBlock*>> series;
  for (ScenarioBlock& block : scenario.blocks) {
    const std::span<const StepMark> marks = scenario.recorded.marks_of(block.process, sign);
    const auto next =
        std::ranges::upper_bound(marks, block.born + 2 * kTickStep, {}, &StepMark::tick);
    // An exception holds a pass that ran out of memory, which a smaller one would not have.
    if (next != marks.end() &&
        std::ranges::any_of(scenario.job.failures, [&](const Failure& failure) {
          return block.born < failure.tick && failure.tick < next->tick;
        }))
      continue;
    if (marks.end() - next > 1 && next[1].tick < block.died) collected.insert(&block);
    // One of the last passes is like those before it.
    if (next != marks.end() && next->tick < block.died)
      series[{block.process, block.context.stack}].push_back(&block);
  }
  for (const auto& [stack, blocks] : series) {
    if (!is_concatenation(blocks) && !collected.contains(blocks.front())) continue;
    collected.insert(blocks.begin(), blocks.end());
    if (trains || stage == Stage::generation || blocks.front()->context.stage != stage) continue;
    // The last pass is followed by no other, and so is not among those.
    std::vector<ScenarioBlock*> all;
    for (ScenarioBlock& block : scenario.blocks) {
      if (std::pair(block.process, block.context.stack) == stack) all.push_back(&block);
    }
    for (const ScenarioBlock* joined : joined_from(scenario, all)) collected.insert(joined);
  }
  return collected;
}

// After the last backward pass, only calls of the model tell one pass from the next. What each
// call replaces is as large as one pass, however long it lives.
void add_collected_after_training(const Scenario& scenario,
                                  std::set<const ScenarioBlock*>& collected) {
  std::map<std::pair<ProcessId, StackId>, std::vector<const ScenarioBlock*>> series;
  for (const ScenarioBlock& block : scenario.blocks) {
    const auto passes = scenario.recorded.marks_of(block.process, StepSign::backward);
    if (!passes.empty() && passes.back().tick < block.born && block.saved_from == 0)
      series[{block.process, block.context.stack}].push_back(&block);
  }
  for (const auto& [place, blocks] : series) {
    const auto calls = scenario.recorded.marks_of(place.first, StepSign::model_call);
    const auto next =
        std::ranges::upper_bound(calls, blocks.front()->born + 2 * kTickStep, {}, &StepMark::tick);
    if (calls.end() - next < 2) continue;
    const auto later = std::ranges::upper_bound(blocks, next[1].tick, {}, &ScenarioBlock::born);
    if (later != blocks.end() && (*later)->born < blocks.front()->died)
      collected.insert(blocks.begin(), blocks.end());
  }
}

void scale(Scenario& scenario, double factor, std::span<const LoaderId> loaders,
           const std::function<bool(const ScenarioBlock&)>& is_exempt) {
  if (scenario.job.run.streams == 0)
    throw Refusal(
        "a snapshot does not say which tensors grow with the batch; record the job with pinscope "
        "run");
  const BatchShapes shapes(scenario, loaders);
  std::vector<bool> grows(scenario.blocks.size());
  std::vector<bool> is_staging(scenario.blocks.size());
  Bytes largest_staging = 0;
  for (std::size_t i = 0; i < scenario.blocks.size(); ++i) {
    grows[i] = shapes.grows(i) && !is_exempt(scenario.blocks[i]);
    is_staging[i] = is_staging_buffer(scenario, i);
    if (is_staging[i]) largest_staging = std::max(largest_staging, scenario.blocks[i].requested);
  }
  for (std::size_t i = 0; i < scenario.blocks.size(); ++i) {
    const Bytes bytes = scaled(scenario.blocks[i].requested, factor);
    if (grows[i])
      scenario.resize(scenario.blocks[i], is_staging[i] ? std::min(bytes, largest_staging) : bytes);
  }
  for (ScenarioSave& save : scenario.saves) {
    if (grows[save.place]) save.bytes = scaled(save.bytes, factor);
  }
  scenario.assume(
      "Batches and what is computed from them grow in proportion to the batch size. Weights, their "
      "gradients and optimizer state do not. "
      "A loss over all pairs in a batch grows faster.");
}

}  // namespace

bool is_staging_buffer(const Scenario& scenario, std::size_t place) {
  constexpr Bytes kLargestSemaphores = 4096;
  if (place + 2 >= scenario.recorded.blocks.size()) return false;
  const Lifetime& block = scenario.blocks[place];
  const Lifetime& next = scenario.blocks[place + 1];
  return block.space == Space::device && block.requested > kLargestSmallRequest &&
         next.memory == block.memory && next.requested <= kLargestSemaphores &&
         next.died < block.died && block.died < scenario.blocks[place + 2].born;
}

void scale_batch(Scenario& scenario, double factor, std::span<const LoaderId> loaders) {
  scale(scenario, factor, loaders, [](const ScenarioBlock& /*block*/) { return false; });
}

void scale_passes(Scenario& scenario, double factor, Stage stage,
                  std::span<const LoaderId> loaders) {
  std::set<const ScenarioBlock*> collected = collected_in(scenario, stage);
  if (stage == Stage::training) add_collected_after_training(scenario, collected);
  // The first step makes its input before any model has run, and so in setup.
  std::set<StackId> of_the_stage;
  for (const Lifetime& block : scenario.blocks) {
    if (block.context.stage == stage && block.purpose == Purpose::model_input)
      of_the_stage.insert(block.context.stack);
  }
  scale(scenario, factor, loaders, [&](const ScenarioBlock& block) {
    const bool is_first_input = stage == Stage::training && block.context.stage == Stage::setup &&
                                of_the_stage.contains(block.context.stack);
    // On the host, results and staging copies are of all passes together.
    return (block.context.stage != stage && !is_first_input) || collected.contains(&block) ||
           (stage != Stage::training && is_on_host(block.space));
  });
}

}  // namespace pinscope::analyzer
