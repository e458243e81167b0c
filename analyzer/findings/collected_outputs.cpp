// A pass with no graph keeps the output of every layer in a container, as for output_hidden_states.

#include "analyzer/findings/causes.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/tensors.h"

namespace pinscope::analyzer {

std::optional<Cause> collected_outputs(const Evidence& evidence, const Failure& failure) {
  constexpr std::size_t kFewest = 8;
  const Job& job = evidence.job;
  const Process& process = job[failure.moment.process];
  const Steps calls(evidence, process, StepSign::model_call);
  std::map<KeeperId, std::vector<Lifetime>> by_keeper;
  for (const Lifetime& block : held_at(job, failure.memory, failure.tick, &process).blocks) {
    if (block.purpose == Purpose::activation && block.saved_from == 0 &&
        job.code[job.code[block.keeper].path].find("[*]") != std::string::npos &&
        calls.between(block.born + 2 * kTickStep, failure.tick) == 0)
      by_keeper[block.keeper].push_back(block);
  }
  for (const auto& [keeper, blocks] : by_keeper) {
    Bytes bytes = 0;
    SiteTally sites;
    for (const Lifetime& block : blocks) {
      bytes += block.requested;
      sites.add(block.context.site, block.requested);
    }
    if (blocks.size() < kFewest || bytes < failure.held.allocated / 2) continue;
    const std::optional<SourceLocation> where = sites.largest(job);
    const Evidence& whole = evidence.whole_step();
    Fix fix = whole.fix_by(
        "keep only the outputs that you need, or reduce each one at once", [&](Scenario& scenario) {
          std::vector<ScenarioBlock*> outputs;
          for (ScenarioBlock& block : scenario.blocks) {
            if (block.purpose != Purpose::activation || block.requested != blocks.front().requested)
              continue;
            const std::optional<SourceLocation> line = describe(whole.job, block.context.site);
            if (line && where && line->line == where->line && line->file == where->file)
              outputs.push_back(&block);
          }
          // Each is the next layer's input.
          for (std::size_t i = 0; i + 1 < outputs.size(); ++i)
            scenario.end_early(*outputs[i], outputs[i + 1]->born + kHalfStep);
        });
    return Cause{
        .sentence = fmt::format(
            "When it ran out, {} kept {} outputs of this one pass, {} in all. No graph needs them.",
            in_words(job.code, keeper), blocks.size(), human_bytes(bytes)),
        .where = where,
        .fix = std::move(fix)};
  }
  return std::nullopt;
}

}  // namespace pinscope::analyzer
