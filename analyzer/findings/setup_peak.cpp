// The host's peak comes before training, from memory that training does not need.

#include "analyzer/findings/causes.h"
#include "analyzer/findings/detectors.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/tensors.h"

namespace pinscope::analyzer {
namespace {

std::optional<Finding> before_training(const Evidence& evidence, const Peak& peak) {
  constexpr Bytes kLargeSetup = 8 * kWorthAWarning;
  const Steps steps(evidence, *peak.process);
  if (steps.marks().size() < 2 || !peak.memory.moment || peak.memory.moment->phase != Phase::setup)
    return std::nullopt;
  Finding finding = evidence.about(peak);
  SiteTally sites;
  const Held held = peak.held(evidence.job);
  const Lifetime* largest = nullptr;
  const Lifetime* square = nullptr;
  Bytes loaded = 0;
  for (const Lifetime& block : held.blocks) {
    // Weights are often made on the host and then moved.
    if (block.died > steps.marks().front().tick || !belongs_to(block.purpose, Belonging::step))
      continue;
    finding.bytes += block.requested;
    loaded += is_of_a_checkpoint(evidence.job.code, block) ? block.requested : 0;
    sites.add(block.context, block.requested);
    if (largest == nullptr || block.requested > largest->requested) largest = &block;
    // A weight may be square too, but it is then one of many.
    if (is_a_large_square(evidence.job.code.tensors[block.tensor]) && square == nullptr &&
        block.requested >= peak.memory.peaks.allocated / 20)
      square = &block;
  }
  const Bytes whole = peak.memory.peaks.allocated;
  if (finding.bytes < std::max(kLargeSetup, whole / 2)) return std::nullopt;

  finding.severity = Severity::info;
  sites.locate(evidence.job, finding);
  finding.message =
      fmt::format("{} memory peaks at {} in setup, and {} of that is freed before training",
                  name_of(peak.memory.space), human_bytes(whole), human_bytes(finding.bytes));
  const std::string size = human_bytes(largest->requested);
  finding.evidence.push_back(fmt::format(
      "The largest block is {}.",
      largest->tensor != TensorId::none
          ? fmt::format("{}, {}", in_words(evidence.job.code.tensors[largest->tensor]), size)
          : size));
  if (rank_of(evidence.job, *peak.process))
    finding.evidence.emplace_back("Every rank on a host needs this at the same time.");
  const bool is_loaded_twice = loaded > finding.bytes / 2 && peak.of(Role::parameters) > loaded / 2;
  if (is_loaded_twice)
    finding.evidence.emplace_back(
        "The weights exist twice: in the checkpoint, and in the model that it is copied into.");
  const std::optional<SourceLocation> line_of_square =
      square != nullptr && loaded == 0 ? describe(evidence.job, square->context.site)
                                       : std::nullopt;
  if (line_of_square) {
    finding.evidence.push_back(fmt::format(
        "{} makes a tensor of {}, with an entry for each pair of rows. It grows with the square of "
        "their number, and so does what is computed from it.",
        short_place(*line_of_square), in_words(evidence.job.code.tensors[square->tensor])));
  }
  finding.fixes.push_back(
      {line_of_square ? "work on a list of the pairs that you need, or draw them at random, in "
                        "place of a table of all pairs"
       : is_loaded_twice
           ? "build the model under torch.device(\"meta\"), and call load_state_dict(assign=True)"
           : "do this work in pieces or in a more compact form, or do it once and store the result",
       {{"the peak in setup", static_cast<double>(whole),
         static_cast<double>(whole - finding.bytes)}},
       is_loaded_twice ? "at best; buffers that are not in the state_dict must then be made again"
                       : "at best"});
  return finding;
}

}  // namespace

std::optional<Finding> find_setup_peak(const Evidence& evidence) {
  std::optional<Finding> worst;
  for (const Space space : {Space::cpu, Space::heap}) {
    if (const Peak* peak = evidence.peak_of(space))
      keep_worse(worst, before_training(evidence, *peak));
  }
  return worst;
}

}  // namespace pinscope::analyzer
