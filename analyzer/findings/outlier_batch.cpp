// One batch is much larger than the others, and its step needs more than theirs.

#include <fmt/ranges.h>

#include "analyzer/findings/causes.h"
#include "analyzer/findings/detectors.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/reruns.h"
#include "analyzer/report/tensors.h"

namespace pinscope::analyzer {
namespace {

template <class Value>
const Value& quantile(const std::vector<Value>& sorted, double share) {
  return sorted[static_cast<std::size_t>(share * static_cast<double>(sorted.size() - 1))];
}

// One of the step's first tensors that is larger than what its line makes in ordinary steps.
struct Outlier {
  Lifetime block;
  Lifetime usual;
  Lifetime largest;
};

std::optional<Outlier> outlier_in(const Evidence& evidence, const OddStep& step) {
  std::map<StackId, std::vector<const Lifetime*>> others;
  std::vector<Lifetime> now;
  for (const Lifetime& block : evidence.blocks()) {
    if (step.failure != nullptr && block.born > step.ticks.last) break;
    // The first step makes its input before any model has run, and so in setup.
    const bool is_first_input =
        block.context.stage == Stage::setup && block.purpose == Purpose::model_input;
    const bool is_of_forward =
        block.context.stage == Stage::training && block.context.phase == Phase::forward;
    if (block.process != step.process || block.memory != step.memory ||
        !(is_first_input || is_of_forward) ||
        (block.purpose != Purpose::activation && !belongs_to(block.purpose, Belonging::batch)))
      continue;
    step.ticks.has(block.born) ? now.push_back(block)
                               : others[block.context.stack].push_back(&block);
  }
  if (step.failure != nullptr && step.failure->context.phase == Phase::forward)
    now.push_back({{step.failure->context}, {.requested = step.failure->requested}});
  constexpr std::size_t kFirstTensors = 8;
  // The batch itself has the sizes that the user can bound. Failing that, the tensor with the most
  // dimensions is the most like it.
  const auto likeness_of = [&](const Lifetime& block) {
    const std::size_t dimensions = evidence.job.code.tensors[block.tensor].shape.size();
    return std::pair(dimensions >= 2 && belongs_to(block.purpose, Belonging::batch), dimensions);
  };
  const auto maker_of = [&](const Lifetime* block) {
    return evidence.job.code.tensors[block->tensor].made_by;
  };
  std::optional<Outlier> outlier;
  std::size_t looked_at = 0;
  for (const Lifetime& block : now) {
    const auto same = others.find(block.context.stack);
    if (block.requested < kMiB || same == others.end()) continue;
    std::vector<const Lifetime*> blocks = std::move(same->second);
    others.erase(same);
    // One line may run several operators.
    if (block.tensor != TensorId::none &&
        std::ranges::count(blocks, maker_of(&block), maker_of) != 0)
      std::erase_if(blocks,
                    [&](const Lifetime* each) { return maker_of(each) != maker_of(&block); });
    std::ranges::sort(blocks, {}, &Lifetime::requested);
    const Lifetime& largest = *quantile(blocks, step.ordinary_share);
    if (block.requested > largest.requested / 100 * 105 &&
        (!outlier || likeness_of(block) > likeness_of(outlier->block)))
      outlier = {block, *blocks[blocks.size() / 2], largest};
    if (outlier && ++looked_at == kFirstTensors) break;
  }
  return outlier;
}

// The line that made the largest tensor of the batch in use, such as that of a collate function.
std::optional<SourceLocation> maker_of_batch(const Evidence& evidence, const OddStep& step) {
  const Lifetime* latest = nullptr;
  const auto rank = [](const Lifetime& block) {
    return std::tuple(block.batch, is_on_host(block.space), block.requested);
  };
  for (const Lifetime& block : evidence.blocks()) {
    if (block.is_delivered && block.left_slot < step.ticks.last &&
        evidence.job[block.slot.loader].process == step.process &&
        (latest == nullptr ||
         (block.slot.loader == latest->slot.loader ? rank(block) > rank(*latest)
                                                   : block.left_slot > latest->left_slot)))
      latest = &block;
  }
  return latest != nullptr ? describe(evidence.job, latest->context.site) : std::nullopt;
}

}  // namespace

std::optional<Cause> larger_batch(const Evidence& evidence, const OddStep& step) {
  const std::optional<Outlier> outlier = outlier_in(evidence, step);
  if (!outlier) return std::nullopt;
  const TensorTable& tensors = evidence.job.code.tensors;
  const auto in_brief = [&](const Lifetime& block) {
    return block.tensor != TensorId::none ? in_words(tensors[block.tensor])
                                          : human_bytes(block.requested);
  };
  const std::vector<std::uint64_t>& shape = tensors[outlier->block.tensor].shape;
  const std::vector<std::uint64_t>& bound = tensors[outlier->largest.tensor].shape;
  std::vector<std::string> limits;
  for (std::size_t i = 0; shape.size() == bound.size() && i < shape.size(); ++i) {
    const std::string limit = fmt::format("the dimension of {} is at most {}", shape[i], bound[i]);
    if (shape[i] > bound[i] && std::ranges::count(limits, limit) == 0) limits.push_back(limit);
  }
  const std::string aim = limits.empty() ? "no batch is larger than the ordinary ones"
                                         : fmt::format("{}", fmt::join(limits, " and "));
  return Cause{
      .sentence = fmt::format(
          "Step {} has a larger batch, which makes a tensor {:.1f} times as large as usual: {}, "
          "where {} is typical.",
          step.number,
          static_cast<double>(outlier->block.requested) /
              static_cast<double>(outlier->usual.requested),
          in_brief(outlier->block), in_brief(outlier->usual)),
      .where = maker_of_batch(evidence, step),
      .fix = Fix{"truncate, split or skip such samples, so that " + aim,
                 {{"device", static_cast<double>(step.peak),
                   static_cast<double>(step.ordinary_peak), Effect::bytes, Space::device}}}};
}

std::optional<Finding> find_outlier_batch(const Evidence& evidence) {
  constexpr std::size_t kFewestOthers = 4;
  const Job& job = evidence.job;
  const Peak* peak = evidence.peak_of(Space::device);
  if (peak == nullptr || job.failure_count != 0 || !peak->memory.moment ||
      peak->memory.moment->stage != Stage::training)
    return std::nullopt;
  const Process& process = *peak->process;
  const std::optional<StepSign> sign = process.steps.best_sign();
  if (!sign) return std::nullopt;

  OddStep step = {.process = process.id,
                  .memory = peak->share->memory,
                  .ticks = {0, peak->tick},
                  .number = 1,
                  .peak = peak->memory.peaks.allocated,
                  .ordinary_share = 0.9};
  std::vector<Bytes> peaks;
  bool has_passed = false;
  job.tables.scan<StepTotals>(job.tables.families[process.family], [&](const StepTotals& row) {
    if (row.process != process.id || row.sign != sign ||
        process.memories[row.share].memory != step.memory)
      return;
    if (row.tick < peak->tick) {
      step.ticks.first = row.tick;
      step.number = row.number + (ends_a_step(*sign) ? 1 : 0);
    } else if (!std::exchange(has_passed, true)) {
      return;
    }
    // The first step has no optimizer state yet.
    if (row.number > 1) peaks.push_back(row.peak_allocated);
  });
  if (peaks.size() < kFewestOthers) return std::nullopt;
  std::ranges::sort(peaks);
  step.ordinary_peak = quantile(peaks, step.ordinary_share);
  if (step.peak < step.ordinary_peak + std::max(step.ordinary_peak / 2, kWorthAWarning))
    return std::nullopt;
  const std::optional<Cause> cause = larger_batch(evidence, step);
  if (!cause) return std::nullopt;

  Finding finding = evidence.about(*peak);
  finding.severity = evidence.is_short_of(*peak) ? Severity::warning : Severity::info;
  finding.bytes = step.peak - step.ordinary_peak;
  finding.message =
      fmt::format("step {} sets the device peak of {}, and nine in ten others stay within {}",
                  step.number, human_bytes(step.peak), human_bytes(step.ordinary_peak));
  finding.where = cause->where;
  finding.evidence.push_back(cause->sentence);
  add_fix(finding, cause->fix);
  return finding;
}

}  // namespace pinscope::analyzer
