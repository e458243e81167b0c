// A checkpoint, a copy of the model, a buffer or a data set lies on the GPU through every step.

#include "analyzer/findings/detectors.h"
#include "analyzer/report/tensors.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

struct StoredKind {
  bool (*includes)(const CodeTable& code, const Lifetime& block);
  Bytes least_share;  // as one part in so many of the peak
  const char* subject;
  const char* change;
};

constexpr StoredKind kLoaded = {
    is_of_a_checkpoint, 10, "what was loaded from a file still holds",
    "load it with map_location=\"cpu\", and move only what a step needs"};
// Moving it costs nothing, so where memory is short, far less of it is worth a word.
constexpr StoredKind kLoadedOnAFullGpu = {kLoaded.includes, 50, kLoaded.subject, kLoaded.change};
constexpr StoredKind kCopied = {
    is_a_spare_copy, 10, "what deepcopy() has made during training holds",
    "copy the state_dict() to the CPU instead, unless the job runs that copy"};
constexpr StoredKind kFromSetup = {
    [](const CodeTable& /*code*/, const Lifetime& block) { return is_stored_data(block); }, 4,
    "tensors that were made in setup hold",
    "keep them on the CPU, and move only what a step reads"};

bool has_frame_in(const CodeTable& code, StackId id,
                  std::initializer_list<std::string_view> files) {
  for (; id != StackId::none; id = code[id].caller) {
    if (contains_any(code[code[id].frame.file], files)) return true;
  }
  return false;
}

std::optional<Finding> stored(const Evidence& evidence, const Peak& peak, const StoredKind& kind) {
  const CodeTable& code = evidence.job.code;
  Finding finding = evidence.about(peak);
  SiteTally sites;
  KeeperTally keepers;
  std::set<StackId> places;
  for (const Lifetime& block : evidence.blocks()) {
    if (!peak.has(block) || !block.is_live_at(peak.tick) || !kind.includes(code, block)) continue;
    finding.bytes += block.requested;
    sites.add(block.context, block.requested);
    keepers.add(block);
    places.insert(block.context.stack);
  }
  const Bytes whole = peak.memory.peaks.allocated;
  if (finding.bytes < std::max(kWorthAWarning, whole / kind.least_share)) return std::nullopt;

  finding.severity = evidence.is_short_of(peak) ? Severity::warning : Severity::info;
  finding.kept_by = keepers.largest(code);
  sites.locate(evidence.job, finding);
  finding.message = fmt::format("{} {} on the GPU, which is {} of the peak", kind.subject,
                                human_bytes(finding.bytes), share_of(finding.bytes, whole));
  finding.evidence.push_back(
      "They are not the weights that train or the optimizer's state, and no graph saves them." +
      (finding.kept_by.empty() ? "" : fmt::format(" Most are kept by {}.", finding.kept_by)));
  finding.fixes.push_back(evidence.fix_by(kind.change, [&](Scenario& scenario) {
    for (ScenarioBlock& block : scenario.blocks) {
      if (peak.has(block) && places.contains(block.context.stack) && kind.includes(code, block))
        scenario.remove(block);
    }
  }));
  finding.fixes.back().remark =
      fmt::format("the host then needs {} more", human_bytes(finding.bytes));
  return finding;
}

}  // namespace

bool is_of_a_checkpoint(const CodeTable& code, const Lifetime& block) {
  return block.purpose == Purpose::unknown && block.saved_from == 0 &&
         has_frame_in(code, block.context.stack, {"/torch/serialization.py", "/safetensors/"});
}

bool is_a_spare_copy(const CodeTable& code, const Lifetime& block) {
  return block.context.stage != Stage::setup && block.saved_from == 0 &&
         has_frame_in(code, block.context.stack, {"/copy.py"});
}

std::optional<Finding> find_stored_tensors(const Evidence& evidence) {
  const Peak* peak = evidence.peak_of(Space::device);
  if (peak == nullptr || !peak->process->steps.best_sign() || !peak->memory.moment ||
      peak->memory.moment->stage == Stage::setup)
    return std::nullopt;
  std::optional<Finding> found = stored(evidence, *peak, kLoaded);
  // The others are often put there on purpose, so they are news only where memory is short.
  for (const StoredKind& kind : {kCopied, kFromSetup, kLoadedOnAFullGpu}) {
    if (!found && evidence.is_short_of(*peak)) found = stored(evidence, *peak, kind);
  }
  return found;
}

}  // namespace pinscope::analyzer
