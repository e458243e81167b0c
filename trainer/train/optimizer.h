#pragma once

#include "trainer/config/config.h"
#include "trainer/model/weights.h"

namespace torch::optim {
class Adam;
}

namespace pinscope::trainer {

// A linear rise, then half a cosine. It does not depend on train.steps, so a run can be extended.
double learning_rate_at(std::int64_t step, const TrainConfig& config);

// Adam, with its schedule and clipping.
class Optimizer {
 public:
  Optimizer(const Weights& weights, const TrainConfig& config, std::int64_t steps_taken);
  ~Optimizer();

  // A scalar on the device.
  at::Tensor gradient_norm() const;
  void update(std::int64_t step, double gradient_norm);

  // The tensors themselves, to store or to overwrite.
  const std::vector<NamedTensor>& moments() const { return moments_; }

 private:
  const TrainConfig& config_;
  std::vector<at::Tensor> parameters_;
  std::vector<NamedTensor> moments_;
  std::unique_ptr<torch::optim::Adam> adam_;
};

}  // namespace pinscope::trainer
