// The loss and the errors. Both are sums over structures, divided by counts over all ranks, so
// ranks' parts add up to the whole.
#pragma once

#include "trainer/model/prediction.h"
#include "trainer/train/metrics.h"

namespace pinscope::trainer {

// [kErrorSums], in float64.
at::Tensor error_sums(const Batch& batch, const Prediction& prediction,
                      const at::Tensor& error_scale);

at::Tensor loss_of(const at::Tensor& sums, const LossConfig& weights, const LabelCounts& labels);

}  // namespace pinscope::trainer
