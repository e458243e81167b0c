#include "trainer/train/optimizer.h"

#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <torch/optim/adam.h>

#include "trainer/base/scopes.h"

namespace pinscope::trainer {

double learning_rate_at(std::int64_t step, const TrainConfig& config) {
  constexpr double kFloor = 0.01;
  const auto share = [&](std::int64_t steps) {
    return std::min(1.0, static_cast<double>(step) / static_cast<double>(steps));
  };
  const double rise = config.warmup_steps != 0 ? share(config.warmup_steps) : 1;
  const double fall = config.decay_steps != 0
                          ? (1 + std::cos(std::numbers::pi * share(config.decay_steps))) / 2
                          : 1;
  return config.learning_rate * rise * (kFloor + (1 - kFloor) * fall);
}

Optimizer::Optimizer(const Weights& weights, const TrainConfig& config, std::int64_t steps_taken)
    : config_(config),
      parameters_(weights.parameter_tensors()),
      adam_(std::make_unique<torch::optim::Adam>(parameters_)) {
  const InOptimizer scope("");
  for (const auto& [name, parameter] : weights.parameters()) {
    auto state = std::make_unique<torch::optim::AdamParamState>();
    state->step(steps_taken)
        .exp_avg(at::zeros_like(parameter))
        .exp_avg_sq(at::zeros_like(parameter));
    moments_.push_back({"adam.exp_avg." + name, state->exp_avg()});
    moments_.push_back({"adam.exp_avg_sq." + name, state->exp_avg_sq()});
    adam_->state()[parameter.unsafeGetTensorImpl()] = std::move(state);
  }
}

Optimizer::~Optimizer() = default;

at::Tensor Optimizer::gradient_norm() const {
  const InOptimizer scope("");
  std::vector<at::Tensor> norms;
  norms.reserve(parameters_.size());
  for (const at::Tensor& parameter : parameters_) norms.push_back(parameter.grad().norm());
  return at::stack(norms).norm();
}

void Optimizer::update(std::int64_t step, double gradient_norm) {
  if (config_.clip_norm != 0 && gradient_norm > config_.clip_norm) {
    for (const at::Tensor& parameter : parameters_)
      parameter.grad().mul_(config_.clip_norm / gradient_norm);
  }
  adam_->param_groups().front().options().set_lr(learning_rate_at(step, config_));
  adam_->step();
}

}  // namespace pinscope::trainer
