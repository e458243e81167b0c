// A buffer of images, such as a replay buffer, stores them as floats.

#include "analyzer/findings/detectors.h"
#include "analyzer/report/tensors.h"
#include "analyzer/whatif/edits.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

// It is made blank in setup to be filled, and ends in channels, height and width in either order.
bool is_a_buffer_of_images(const CodeTable& code, const Lifetime& block) {
  const Tensor& tensor = code.tensors[block.tensor];
  if (!is_stored_data(block) || tensor.shape.size() < 4 ||
      (tensor.dtype != Dtype::float32 && tensor.dtype != Dtype::float64) ||
      !contains_any(code[tensor.made_by], {"zeros", "empty"}))
    return false;
  constexpr std::uint64_t kMostChannels = 12;
  constexpr std::uint64_t kShortestSide = 32;
  const auto last = std::span(tensor.shape).last(3);
  return last[1] >= kShortestSide && std::min(last[0], last[2]) <= kMostChannels &&
         std::max(last[0], last[2]) >= kShortestSide;
}

std::optional<Finding> images_at(const Evidence& evidence, const Peak& peak) {
  constexpr Bytes kLargeBuffer = 16 * kWorthAWarning;
  const CodeTable& code = evidence.job.code;
  Finding finding = evidence.about(peak);
  SiteTally sites;
  const Lifetime* largest = nullptr;
  const auto is_a_buffer = [&](const Lifetime& block) {
    return peak.has(block) && block.is_live_at(peak.tick) && is_a_buffer_of_images(code, block);
  };
  for (const Lifetime& block : evidence.blocks() | std::views::filter(is_a_buffer)) {
    finding.bytes += block.requested;
    sites.add(block.context, block.requested);
    if (largest == nullptr || block.requested > largest->requested) largest = &block;
  }
  const Bytes whole = peak.memory.peaks.allocated;
  if (finding.bytes < std::max(kLargeBuffer, whole / 2)) return std::nullopt;

  finding.severity = Severity::info;
  sites.locate(evidence.job, finding);
  finding.message = fmt::format("a buffer of floats holds {}, which is {} of the {} peak",
                                human_bytes(finding.bytes), share_of(finding.bytes, whole),
                                name_of(peak.memory.space));
  finding.evidence.push_back(
      fmt::format("It is {}, which is the shape of a stack of images. Pixels from 0 to 255 need "
                  "only one byte each.",
                  in_words(code.tensors[largest->tensor])));
  add_fix(finding,
          evidence.fix_by("make it with dtype=torch.uint8, and convert each batch to float",
                          [&](Scenario& scenario) {
                            for (ScenarioBlock& block : scenario.blocks) {
                              if (is_a_buffer(block))
                                scenario.resize(block, code.tensors[block.tensor].elements());
                            }
                          }),
          "only if it holds such pixels");
  return finding;
}

}  // namespace

std::optional<Finding> find_float_images(const Evidence& evidence) {
  std::optional<Finding> worst;
  for (const Peak* peak : evidence.compute_peaks()) keep_worse(worst, images_at(evidence, *peak));
  return worst;
}

}  // namespace pinscope::analyzer
