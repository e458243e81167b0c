#include "trainer/train/metrics.h"

namespace pinscope::trainer {
namespace {

ByLabel<double> components_of(const LabelCounts& labels) {
  return {static_cast<double>(labels.energies), static_cast<double>(3 * labels.atoms_with_forces),
          static_cast<double>(9 * labels.stresses)};
}

}  // namespace

ByLabel<double> loss_factors(const LossConfig& weights, const LabelCounts& labels) {
  const ByLabel<double> components = components_of(labels);
  ByLabel<double> factors = {weights.energy, weights.forces, weights.stress};
  for (const Label label : kLabels) {
    factors[label] = components[label] != 0 ? factors[label] / components[label] : 0;
  }
  return factors;
}

Metrics metrics_of(const ErrorSums& sums, const LossConfig& weights, const LabelCounts& labels) {
  const ByLabel<double> components = components_of(labels);
  const ByLabel<double> factors = loss_factors(weights, labels);
  Metrics metrics;
  for (const Label label : kLabels) {
    if (factors[label] == 0) continue;
    metrics.loss += factors[label] * sums[kLossSquares + label];
    metrics.errors[label] = {sums[kMagnitudes + label] / components[label],
                             std::sqrt(sums[kSquares + label] / components[label])};
  }
  return metrics;
}

}  // namespace pinscope::trainer
