#pragma once

#include "trainer/model/irreps.h"
#include "trainer/model/weights.h"

namespace pinscope::trainer {

// The Clebsch-Gordan product of each edge's features with its centre's environment, channel by
// channel. Each path has a weight for each channel.
class TensorProduct {
 public:
  struct Shape {
    Irreps features, environment;
    Irreps carried;  // to the next layer
    std::int64_t channels;
  };

  struct Result {
    at::Tensor scalars;  // [rows, width, scalars()]: every path to an invariant, apart
    at::Tensor carried;  // [rows, channels, components, width]: the paths to each irrep, summed
  };

  TensorProduct(Weights& weights, const std::string& name, const Shape& shape);

  std::int64_t scalars() const { return scalar_paths_ * path_weights_.size(0); }

  // Of [rows, channels, components, width] and [rows, channels, components].
  Result operator()(const at::Tensor& features, const at::Tensor& environment) const;

 private:
  std::int64_t scalar_paths_ = 0;
  at::Tensor coefficients_;  // [results, features, environment]
  at::Tensor paths_;         // the one that each coefficient belongs to
  at::Tensor path_weights_;  // [channels, paths]
};

}  // namespace pinscope::trainer
