#pragma once

#include "trainer/train/objective.h"

namespace pinscope::trainer {

// Adds this batch's part of the loss's gradient to the parameters', and returns its error sums.
// `before_last_backward` is called once, before the pass that completes the gradient.
at::Tensor add_gradient(const Potential& potential, const Batch& batch, const LossConfig& weights,
                        const LabelCounts& labels,
                        const std::function<void()>& before_last_backward);

}  // namespace pinscope::trainer
