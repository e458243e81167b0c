// Much of the peak is in float64, which often comes in with an array from NumPy.

#include "analyzer/findings/causes.h"
#include "analyzer/report/describe.h"

namespace pinscope::analyzer {

std::optional<Cause> double_precision(const Evidence& whole_step) {
  const Predictor::Need& need = whole_step.predictor.need();
  Bytes bytes = 0;
  const Lifetime* first = nullptr;
  for (const Lifetime& block : need.held.blocks) {
    if (block.dtype != Dtype::float64) continue;
    bytes += block.requested;
    if (first == nullptr || block.born < first->born) first = &block;
  }
  if (first == nullptr || bytes < need.memory.peaks.allocated / 2) return std::nullopt;
  Fix fix =
      whole_step.fix_by("compute in float32, as by calling float() on the model and its inputs",
                        [](Scenario& scenario) {
                          for (ScenarioBlock& block : scenario.blocks) {
                            if (block.space == Space::device && block.dtype == Dtype::float64)
                              scenario.resize(block, block.requested / 2);
                          }
                        });
  fix.remark = "unless the job needs that precision";
  return Cause{
      .sentence = fmt::format("Tensors in float64 take {}, and the first is from this line. That "
                              "is NumPy's default dtype, and twice the size of PyTorch's.",
                              human_bytes(bytes)),
      .where = describe(whole_step.job, first->context.site),
      .fix = std::move(fix)};
}

}  // namespace pinscope::analyzer
