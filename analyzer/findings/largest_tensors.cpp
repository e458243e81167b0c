// Much of a peak is often a few copies of one tensor.

#include "analyzer/findings/causes.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/tensors.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

enum class Kind : std::uint8_t { other, logits, attention_scores };

struct Copies {
  Bytes bytes = 0;
  std::size_t count = 0;
  const Lifetime* largest = nullptr;
};

// A copy that backward has made is charged to the loss. The first is where the tensor comes from.
const Lifetime& origin_of(const Evidence& evidence, const Lifetime& largest) {
  const TensorTable& tensors = evidence.job.code.tensors;
  const Lifetime* origin = &largest;
  const Steps calls(evidence, evidence.job[largest.process], StepSign::model_call);
  for (const Lifetime& block : evidence.blocks()) {
    if (block.process == largest.process && block.born < origin->born &&
        block.context.phase == Phase::forward && block.requested == largest.requested &&
        tensors[block.tensor].elements() == tensors[largest.tensor].elements() &&
        calls.between(block.born, largest.born) == 0)
      origin = &block;
  }
  return *origin;
}

// Of the outermost module that has one, which is the nearest to the user's own settings.
std::optional<Width> width_of(const CodeTable& code, const Lifetime& block) {
  const std::vector<std::uint64_t>& shape = code.tensors[block.tensor].shape;
  std::optional<Width> width;
  for (StackId id = block.context.stack; id != StackId::none; id = code[id].caller) {
    const auto arguments = code.arguments.find(code[id].frame.module);
    if (arguments == code.arguments.end()) continue;
    std::optional<Width> widest;
    for (const auto& [name, size] : arguments->second) {
      // The first dimension is of the data, and a number of layers is no dimension at all.
      if (shape.empty() || std::count(shape.begin() + 1, shape.end(), size) == 0 ||
          size == shape.front() ||
          contains_any(code[name], {"layer", "depth", "block", "idx", "index", "seed", "class",
                                    "vocab", "head"}))
        continue;
      if (!widest || size > widest->size)
        widest = {code[name], code[code[arguments->first].class_name], size};
    }
    if (widest) width = widest;
  }
  return width;
}

}  // namespace

std::optional<Cause> largest_tensors(const Evidence& whole_step) {
  constexpr std::size_t kMostCopies = 8;
  const CodeTable& code = whole_step.job.code;
  const Predictor::Need& need = whole_step.predictor.need();
  std::map<std::pair<Kind, std::uint64_t>, Copies> groups;
  for (const Lifetime& block : need.held.blocks) {
    if (block.tensor == TensorId::none) continue;
    if (!belongs_to(block.purpose, Belonging::step) &&
        !(belongs_to(block.purpose, Belonging::batch) &&
          is_repeated(code, code.tensors[block.tensor])))
      continue;
    const Kind kind = classes_of_logits(code, block)        ? Kind::logits
                      : holds_attention_scores(code, block) ? Kind::attention_scores
                                                            : Kind::other;
    Copies& copies =
        groups[{kind, kind == Kind::other ? code.tensors[block.tensor].elements() : 0}];
    copies.bytes += block.requested;
    ++copies.count;
    if (copies.largest == nullptr || block.requested > copies.largest->requested)
      copies.largest = &block;
  }
  // A request that failed may have no shape, and be the largest all the same.
  const Failure* failure = whole_step.recorded().fatal_failure;
  const Bytes unshaped_request = failure != nullptr ? failure->requested : 0;
  // Many tensors of one shape are ordinary activations, of which the roles and modules say more.
  std::erase_if(groups, [&](const auto& group) {
    return group.second.bytes < std::max(need.memory.peaks.allocated / 4, unshaped_request) ||
           (group.first.first == Kind::other && group.second.count > kMostCopies);
  });
  if (groups.empty()) return std::nullopt;
  const auto& [key, copies] =
      *std::ranges::max_element(groups, {}, [](const auto& group) { return group.second.bytes; });

  const Lifetime& origin = origin_of(whole_step, *copies.largest);
  const Tensor& tensor = code.tensors[origin.tensor];
  const std::string share =
      copies.count == 1
          ? fmt::format("{} of the peak of {}", human_bytes(copies.bytes),
                        human_bytes(need.memory.peaks.allocated))
          : fmt::format(
                "{} a copy. At the peak, {} such tensors{} take {} of {}",
                human_bytes(origin.requested), copies.count,
                copies.bytes != copies.count * origin.requested ? ", not all as large," : "",
                human_bytes(copies.bytes), human_bytes(need.memory.peaks.allocated));
  Cause cause = {.where = describe(whole_step.job, origin.context.site),
                 .library_line = describe(whole_step.job, library_site_of(code, origin.context))};
  if (const auto classes = classes_of_logits(code, origin); classes && key.first == Kind::logits) {
    cause.sentence = fmt::format("The logits are {} tokens x {} classes in {}, {}.",
                                 with_commas(tensor.elements() / *classes), with_commas(*classes),
                                 name_of(tensor.dtype), share);
  } else if (key.first == Kind::attention_scores) {
    cause.sentence = fmt::format(
        "Attention scores are {}, {}. They grow with the square of the length, because {}.",
        in_words(tensor), share,
        code[tensor.made_by] == "aten::scaled_dot_product_attention"
            ? "scaled_dot_product_attention found no fused kernel for this dtype, mask or head size"
            : "no fused kernel is used");
  } else {
    const std::optional<SourceLocation>& line =
        cause.library_line ? cause.library_line : cause.where;
    cause.sentence = fmt::format(
        "{} makes a tensor of {}{}, {}.", line ? short_place(*line) : "The job", in_words(tensor),
        tensor.made_by != TextId::none ? " with " + code[tensor.made_by] : "", share);
    if (std::optional<Cause> alternative = doing_without(whole_step, origin)) {
      cause.sentence += " " + alternative->sentence;
      cause.fix = std::move(alternative->fix);
      return cause;
    }
    cause.width = width_of(code, origin);
    if (cause.width) {
      cause.sentence += fmt::format(" Its dimension of {} equals {} of {}.", cause.width->size,
                                    cause.width->name, cause.width->module_class);
    }
  }
  return cause;
}

}  // namespace pinscope::analyzer
