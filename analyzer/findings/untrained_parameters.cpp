// Parameters get gradients that no optimizer uses, as a teacher or backbone does that is not
// frozen.

#include <fmt/ranges.h>

#include "analyzer/findings/detectors.h"
#include "analyzer/report/describe.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

using format::Training;

Training training_of(const CodeTable& code, ModuleId module) {
  const auto known = code.training.find(module);
  return known != code.training.end() ? known->second : Training::trained;
}

bool is_untrained(const CodeTable& code, ModuleId module) {
  const Training training = training_of(code, module);
  return training == Training::untrained || training == Training::untrained_in_a_graph;
}

// In each pass through a model, no graph is needed until the first module that trains.
void freeze(const Evidence& evidence, const Process& process, Scenario& scenario) {
  const CodeTable& code = evidence.job.code;
  const Steps passes(evidence, process, StepSign::backward);
  std::map<std::string, std::uint64_t> pass_in_a_graph;  // by model, from 1
  std::map<ModuleId, bool> keeps_graph;
  for (ScenarioSave& save : scenario.saves) {
    const ModuleId module = save.saver.module;
    if (save.process != process.id || module == ModuleId::none) continue;
    const Training training = training_of(code, module);
    const std::string& path = code[code[module].path];
    if (path.ends_with("()")) continue;  // a loss, which is of no model
    const std::uint64_t pass = passes.before(save.operator_done) + 1;
    std::uint64_t& in_a_graph = pass_in_a_graph[path.substr(0, path.find(':') + 1)];
    if (training == Training::trained || training == Training::untrained_in_a_graph)
      in_a_graph = pass;
    keeps_graph[module] |= in_a_graph == pass;
    // These save their input only for the gradient of their weight.
    const bool is_for_weight = is_untrained(code, module) &&
                               contains_any(code[save.saver.node], {"MmBackward", "AddmmBackward"});
    if (in_a_graph != pass || is_for_weight) save.released = 0;
  }
  free_unsaved(scenario);
  for (ScenarioBlock& block : scenario.blocks) {
    if (block.process != process.id || block.context.phase != Phase::backward ||
        block.purpose == Purpose::library_workspace)
      continue;
    const auto graph = keeps_graph.find(block.context.module);
    if ((graph != keeps_graph.end() && !graph->second) ||
        (block.purpose == Purpose::gradient && is_untrained(code, block.context.module)))
      scenario.remove(block);
  }
}

}  // namespace

std::optional<Finding> find_untrained_parameters(const Evidence& evidence) {
  const CodeTable& code = evidence.job.code;
  const Peak* peak = evidence.model_peak();
  if (peak == nullptr || code.training.empty()) return std::nullopt;
  std::vector<std::pair<Tick, std::int64_t>> changes;
  std::map<ModuleId, Bytes> by_module;
  for (const Lifetime& block : evidence.blocks()) {
    if (!peak->has(block) || block.purpose != Purpose::gradient ||
        !is_untrained(code, block.context.module))
      continue;
    changes.insert(changes.end(), {{block.born, block.requested},
                                   {block.died, -static_cast<std::int64_t>(block.requested)}});
    by_module[block.context.module] += block.requested;
  }
  if (by_module.empty()) return std::nullopt;
  Fix fix =
      evidence.fix_by("call requires_grad_(False) on what is not meant to train",
                      [&](Scenario& scenario) { freeze(evidence, *peak->process, scenario); });
  if (fix.effects.empty()) return std::nullopt;
  const auto saving =
      static_cast<Bytes>(std::max(0.0, fix.effects.front().before - fix.effects.front().after));
  if (saving < std::max(kWorthAWarning, peak->memory.peaks.allocated / 20)) return std::nullopt;

  Finding finding = evidence.about(*peak);
  finding.bytes = peak_of_sum(std::move(changes));
  finding.message = fmt::format("parameters that are in no optimizer get {} of gradients",
                                human_bytes(finding.bytes));
  const ModuleId largest = std::ranges::max_element(by_module, {}, [](const auto& entry) {
                             return entry.second;
                           })->first;
  const auto made = std::ranges::find_if(evidence.blocks(), [&](const Lifetime& block) {
    return block.context.module == largest && block.context.phase == Phase::forward;
  });
  if (made != evidence.blocks().end()) finding.where = call_of_the_model(evidence.job, *made);
  finding.evidence.push_back(
      fmt::format("They are in {}, such as {} ({}). Autograd also saves activations for them. "
                  "Neither eval() nor leaving them out of the optimizer freezes them.",
                  counted(by_module.size(), "module"), code[code[largest].path],
                  code[code[largest].class_name]));
  fix.remark = "or, if they are meant to train, give them to the optimizer";
  finding.fixes.push_back(std::move(fix));
  return finding;
}

}  // namespace pinscope::analyzer
