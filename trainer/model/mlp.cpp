#include "trainer/model/mlp.h"

#include <ATen/ops/silu.h>

namespace pinscope::trainer {

Mlp::Mlp(Weights& weights, const std::string& name, const std::vector<std::int64_t>& widths) {
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    matrices_.push_back(
        weights.parameter(name + '.' + std::to_string(i), {widths[i], widths[i + 1]}));
  }
}

at::Tensor Mlp::operator()(at::Tensor features) const {
  // Brings the mean square of SiLU of a normal variable back to 1.
  constexpr double kSiluGain = 1.679;
  for (std::size_t i = 0; i < matrices_.size(); ++i) {
    if (i != 0) features = at::silu(features);
    const double scale = (i != 0 ? kSiluGain : 1) / std::sqrt(matrices_[i].size(0));
    features = features.matmul(matrices_[i].mul(scale));
  }
  return features;
}

}  // namespace pinscope::trainer
