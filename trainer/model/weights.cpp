#include "trainer/model/weights.h"

#include <ATen/ops/tensor.h>
#include <c10/util/accumulate.h>
#include <pinscope.h>

namespace pinscope::trainer {

at::Tensor Weights::parameter(std::string name, at::IntArrayRef sizes, double deviation) {
  std::vector<double> values(c10::multiply_integers(sizes));
  for (double& value : values) value = deviation * random_.normal();
  at::Tensor tensor = place(values, options_.dtype().toScalarType(), sizes, PINSCOPE_PARAMETER);
  parameters_.push_back({std::move(name), tensor.requires_grad_()});
  return tensor;
}

at::Tensor Weights::statistic(std::string name, const std::vector<double>& values) {
  statistics_.push_back(
      {std::move(name), place(values, at::kDouble, {std::ssize(values)}, PINSCOPE_BUFFER)});
  return statistics_.back().tensor;
}

at::Tensor Weights::constant(const std::vector<double>& values, at::IntArrayRef sizes) {
  return place(values, options_.dtype().toScalarType(), sizes, PINSCOPE_BUFFER);
}

at::Tensor Weights::indices(const std::vector<double>& values) {
  return place(values, at::kLong, {std::ssize(values)}, PINSCOPE_BUFFER);
}

std::vector<at::Tensor> Weights::parameter_tensors() const {
  std::vector<at::Tensor> tensors;
  tensors.reserve(parameters_.size());
  for (const NamedTensor& parameter : parameters_) tensors.push_back(parameter.tensor);
  return tensors;
}

at::Tensor Weights::place(const std::vector<double>& values, at::ScalarType type,
                          at::IntArrayRef sizes, int use) {
  const at::Tensor host = at::tensor(values, at::kDouble).view(sizes);
  all_.push_back(host.to(options_.device(), type, /*non_blocking=*/false, /*copy=*/true));
  pinscope_label(all_.back().data_ptr(), use);
  return all_.back();
}

}  // namespace pinscope::trainer
