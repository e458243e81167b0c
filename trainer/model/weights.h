#pragma once

#include <ATen/core/Tensor.h>

#include "trainer/base/random.h"

namespace pinscope::trainer {

struct NamedTensor {
  std::string name;
  at::Tensor tensor;
};

// Makes a model's tensors and lists them. Values are drawn on the host, so a seed gives the same
// model on any device and rank.
class Weights {
 public:
  Weights(std::int64_t seed, at::TensorOptions options)
      : random_(seed, Random::Use::weights), options_(options) {}

  // Learnt, and normal at first. Each user scales its own, so that one learning rate suits them
  // all.
  at::Tensor parameter(std::string name, at::IntArrayRef sizes, double deviation = 1);
  // Fitted to the data once, and kept in checkpoints. In float64.
  at::Tensor statistic(std::string name, const std::vector<double>& values);
  // These follow from the settings.
  at::Tensor constant(const std::vector<double>& values, at::IntArrayRef sizes);
  at::Tensor indices(const std::vector<double>& values);

  // In the order of their first use in forward.
  const std::vector<NamedTensor>& parameters() const { return parameters_; }
  const std::vector<NamedTensor>& statistics() const { return statistics_; }
  std::vector<at::Tensor> parameter_tensors() const;
  const std::vector<at::Tensor>& all() const { return all_; }
  const at::TensorOptions& options() const { return options_; }

 private:
  at::Tensor place(const std::vector<double>& values, at::ScalarType type, at::IntArrayRef sizes,
                   int use);

  Random random_;
  at::TensorOptions options_;
  std::vector<NamedTensor> parameters_, statistics_;
  std::vector<at::Tensor> all_;
};

}  // namespace pinscope::trainer
