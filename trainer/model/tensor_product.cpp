#include "trainer/model/tensor_product.h"

#include <ATen/ops/einsum.h>

#include "trainer/base/scopes.h"

namespace pinscope::trainer {
namespace {

// An irrep, and its first component among those of its tensor.
struct Placed {
  Irrep irrep;
  int first;
};

struct CouplingPath {
  Placed feature, environment, result;
  double scale;
};

std::vector<Placed> placed(const Irreps& irreps, int first = 0) {
  std::vector<Placed> all;
  for (const Irrep irrep : irreps)
    all.push_back({irrep, std::exchange(first, first + irrep.size())});
  return all;
}

// Scaled so that their sum keeps a mean square of 1.
std::vector<CouplingPath> paths_to(Placed result, const TensorProduct::Shape& shape) {
  std::vector<CouplingPath> paths;
  for (const Placed feature : placed(shape.features)) {
    for (const Placed environment : placed(shape.environment)) {
      if (can_couple(feature.irrep, environment.irrep, result.irrep)) {
        paths.push_back({feature, environment, result, 1});
      }
    }
  }
  for (CouplingPath& path : paths) path.scale /= std::sqrt(paths.size());
  return paths;
}

}  // namespace

TensorProduct::TensorProduct(Weights& weights, const std::string& name, const Shape& shape) {
  std::vector<CouplingPath> paths = paths_to({{0, false}, 0}, shape);
  int results = 0;
  for (CouplingPath& path : paths) {
    path.result.first = results++;
    path.scale = 1;
  }
  scalar_paths_ = results;
  for (const Placed result : placed(shape.carried, results)) {
    for (const CouplingPath& path : paths_to(result, shape)) paths.push_back(path);
  }
  results += size_of(shape.carried);

  const int features = size_of(shape.features);
  const int environments = size_of(shape.environment);
  std::vector<double> coefficients(results * features * environments);
  std::vector<double> path_numbers(coefficients.size());
  for (std::size_t number = 0; number < paths.size(); ++number) {
    const auto& [feature, environment, result, scale] = paths[number];
    const std::vector<double> block =
        clebsch_gordan(feature.irrep.l, environment.irrep.l, result.irrep.l);
    auto coefficient = block.begin();
    for (int k = result.first; k < result.first + result.irrep.size(); ++k) {
      for (int i = feature.first; i < feature.first + feature.irrep.size(); ++i) {
        for (int j = environment.first; j < environment.first + environment.irrep.size(); ++j) {
          const int at = (k * features + i) * environments + j;
          coefficients[at] = scale * *coefficient++;
          path_numbers[at] = static_cast<double>(number);
        }
      }
    }
  }
  coefficients_ = weights.constant(coefficients, {results, features, environments});
  paths_ = weights.indices(path_numbers);
  path_weights_ = weights.parameter(name, {shape.channels, std::ssize(paths)});
}

TensorProduct::Result TensorProduct::operator()(const at::Tensor& features,
                                                const at::Tensor& environment) const {
  const InModule scope("product");
  const at::Tensor coupling =
      path_weights_.index_select(1, paths_).unflatten(1, coefficients_.sizes()).mul(coefficients_);
  // The environment is the same along a row, so it is folded into one matrix for all its edges.
  const at::Tensor matrices = at::einsum("rcj,ckij->rcki", {environment, coupling});
  const std::vector<at::Tensor> parts = matrices.matmul(features).split_with_sizes(
      {scalar_paths_, coefficients_.size(0) - scalar_paths_}, 2);
  return {parts[0].permute({0, 3, 1, 2}).flatten(2), parts[1]};
}

}  // namespace pinscope::trainer
