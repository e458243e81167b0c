// What the model sees of an edge's length and direction.
#pragma once

#include "trainer/config/config.h"
#include "trainer/model/weights.h"

namespace pinscope::trainer {

struct EdgeGeometry {
  at::Tensor envelope;   // [rows, width, 1]: 1 at the centre, and smoothly 0 from the cutoff on
  at::Tensor bessels;    // [rows, width, functions]
  at::Tensor harmonics;  // [rows, components, width], each with a mean square of 1
};

class Geometry {
 public:
  Geometry(Weights& weights, const ModelConfig& config);

  EdgeGeometry operator()(const at::Tensor& offsets) const;

 private:
  double cutoff_;
  int l_max_;
  at::Tensor frequencies_;
  std::vector<at::Tensor> raisers_;  // from the harmonics l - 1 and 1 to those of l, from l = 2
};

}  // namespace pinscope::trainer
