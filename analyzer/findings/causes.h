// What an expert asks of a job that ran out of memory: what changed, and what is so large.
#pragma once

#include "analyzer/findings/evidence.h"

namespace pinscope::analyzer {

// An argument of a module's constructor, which is also a dimension of a tensor that it makes.
struct Width {
  std::string name;
  std::string module_class;
  std::uint64_t size = 0;
};

struct Cause {
  std::string sentence;
  std::optional<SourceLocation> where;
  std::optional<SourceLocation> library_line;
  std::optional<Fix> fix;
  std::optional<Width> width;
  bool is_growth = false;
  bool is_second_choice = false;  // its fix changes what is learnt, and another does not
};

// A step that needs more than the ordinary ones.
struct OddStep {
  ProcessId process = {};
  MemoryId memory = {};
  TickRange ticks;  // up to its peak or its failure
  std::uint64_t number = 0;
  Bytes peak = 0;
  Bytes ordinary_peak = 0;
  double ordinary_share = 1;  // of the other steps, the smallest first
  const Failure* failure = nullptr;
};

// With a fix, if its batch is the reason.
std::optional<Cause> larger_batch(const Evidence& evidence, const OddStep& step);

// Whether the calls of the model before a failure were all for one backward pass, which came later.
bool is_in_first_step(const Evidence& evidence, const Failure& failure);

// How the step that failed differs from those before it.
std::optional<Cause> difference_from_earlier_steps(const Evidence& evidence,
                                                   const Failure& failure);

// Autocast's copies of the weights, where each use of a weight has made one.
std::optional<Cause> repeated_casts(const Evidence& whole_step);

// Weights that go to the GPU before they are converted to a smaller dtype.
std::optional<Cause> late_conversion(const Evidence& whole_step);

// A graph that has saved the tensors of many turns of a loop.
std::optional<Cause> unrolled_loop(const Evidence& whole_step);

// The losses of several batches, which are added up before one backward pass.
std::optional<Cause> summed_losses(const Evidence& whole_step);

// Whether all that is saved at `tick` is for one later backward pass. Graphs that no backward pass
// uses, or that outlive one, have findings of their own.
bool is_one_graph_at(const Evidence& evidence, Tick tick);

// Tensors in float64.
std::optional<Cause> double_precision(const Evidence& whole_step);

// The outputs of many layers, which a container keeps through one pass.
std::optional<Cause> collected_outputs(const Evidence& evidence, const Failure& failure);

// As x[source] makes of the features of a graph's nodes.
bool has_a_row_for_each_index(const CodeTable& code, const Tensor& tensor);

bool is_a_large_square(const Tensor& tensor);
bool is_repeated(const CodeTable& code, const Tensor& tensor);

// Why that tensor is large, and a way around it.
std::optional<Cause> doing_without(const Evidence& whole_step, const Lifetime& block);

// The logits, the attention scores or the one shape that take much of the peak of the whole step.
std::optional<Cause> largest_tensors(const Evidence& whole_step);

}  // namespace pinscope::analyzer
