#include "trainer/model/geometry.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/ones_like.h>

#include "trainer/base/scopes.h"
#include "trainer/model/irreps.h"

namespace pinscope::trainer {
namespace {

// 1 - 28 x^6 + 48 x^7 - 21 x^8, which ends at x = 1 with no slope and no curvature.
at::Tensor envelope_of(const at::Tensor& reach) {
  const at::Tensor x = reach.clamp_max(1);
  return x.mul(-21).add(48).mul(x).sub(28).mul(x.pow(6)).add(1);
}

}  // namespace

Geometry::Geometry(Weights& weights, const ModelConfig& config)
    : cutoff_(config.cutoff), l_max_(static_cast<int>(config.l_max)) {
  std::vector<double> frequencies;
  for (int n = 1; n <= config.bessel_functions; ++n) frequencies.push_back(n * std::numbers::pi);
  frequencies_ = weights.constant(frequencies, {config.bessel_functions});

  for (int l = 2; l <= l_max_; ++l) {
    std::vector<double> coefficients = clebsch_gordan(l - 1, 1, l);
    // Along the axis only the middle components are not zero, and that of order l is sqrt(2l + 1).
    const double middle = coefficients[coefficients.size() / 2];
    const double scale = std::sqrt((2 * l + 1) / (3.0 * (2 * l - 1))) / middle;
    for (double& coefficient : coefficients) coefficient *= scale;
    raisers_.push_back(weights.constant(coefficients, {2 * l + 1, 3 * (2 * l - 1)}).t());
  }
}

EdgeGeometry Geometry::operator()(const at::Tensor& offsets) const {
  const InModule scope("geometry");
  const at::Tensor lengths = offsets.square().sum(2, /*keepdim=*/true).sqrt();
  const at::Tensor reach = lengths.div(cutoff_);

  // The textbook's order is y, z, x. Ours is a rotation of it, which no invariant can tell.
  std::vector<at::Tensor> harmonics = {at::ones_like(lengths)};
  if (l_max_ >= 1) harmonics.push_back(offsets.div(lengths).mul(std::numbers::sqrt3));
  for (const at::Tensor& raiser : raisers_) {
    const at::Tensor pairs = harmonics.back().unsqueeze(3).mul(harmonics[1].unsqueeze(2));
    harmonics.push_back(pairs.flatten(2).matmul(raiser));
  }
  return {envelope_of(reach), reach.mul(frequencies_).sin().div(reach.mul(std::numbers::pi)),
          at::cat(harmonics, 2).transpose(1, 2).contiguous()};
}

}  // namespace pinscope::trainer
