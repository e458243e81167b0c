#pragma once

#include "trainer/model/weights.h"

namespace pinscope::trainer {

// It has no biases, so zeros give zeros: an edge at the cutoff adds nothing. Two widths make a
// linear map.
class Mlp {
 public:
  Mlp(Weights& weights, const std::string& name, const std::vector<std::int64_t>& widths);

  at::Tensor operator()(at::Tensor features) const;

 private:
  std::vector<at::Tensor> matrices_;
};

}  // namespace pinscope::trainer
