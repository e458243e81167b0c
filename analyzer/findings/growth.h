// Memory that grows from step to step: what steady_growth.cpp finds, and what is said of it.
#pragma once

#include "analyzer/findings/evidence.h"
#include "analyzer/report/tensors.h"

namespace pinscope::analyzer {

inline constexpr std::size_t kMostSamples = 33;

struct GrowthSource {
  ProcessId process = {};
  Space space = Space::cpu;
  SiteId site = SiteId::none;
  Purpose purpose = Purpose::unknown;  // as gradients have the line of their forward pass
  Stage stage = Stage::training;
  auto operator<=>(const GrowthSource&) const = default;
};

inline GrowthSource source_of(const Lifetime& block) {
  // A buffer is one source, whichever of its entries have been given to the model.
  const Purpose purpose = block.purpose == Purpose::model_input ? Purpose::unknown : block.purpose;
  return {block.process, block.space, block.context.site, purpose,
          has_tensors(block.space) ? block.context.stage : Stage::training};
}

// What was alive at each sampled step.
struct GrowthSeries {
  std::array<Bytes, kMostSamples> bytes = {};
  std::array<std::uint32_t, kMostSamples> blocks = {};
  bool is_from_graphs = false;
  bool was_collected = false;
  bool is_read_later = false;  // by the model, as a replay buffer is
  bool are_logits = false;
  bool are_joined = false;
  SiteTally sites;
  KeeperTally keepers;
};

// The sources that grow in one process and space, the largest first.
using Growing = std::vector<const std::pair<const GrowthSource, GrowthSeries>*>;

Finding describe_growth(const Evidence& evidence, const Growing& growing, const Steps& of_loop,
                        const std::vector<StepMark>& samples);

void add_fixes_of_growth(const Evidence& evidence, const Growing& growing, const Steps& of_loop,
                         bool is_evaluation, Finding& finding);
void add_fix_of_heap_growth(const Evidence& evidence, const Process& process, Bytes gained,
                            Finding& finding);

}  // namespace pinscope::analyzer
