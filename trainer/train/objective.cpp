#include "trainer/train/objective.h"

#include <ATen/ops/stack.h>

namespace pinscope::trainer {

at::Tensor error_sums(const Batch& batch, const Prediction& prediction,
                      const at::Tensor& error_scale) {
  std::vector<at::Tensor> sums(kErrorSums, batch.facts.new_zeros({}));
  const auto add = [&](Label label, const at::Tensor& errors, const at::Tensor& in_loss) {
    sums[kLossSquares + label] = in_loss.div(error_scale).square().sum();
    sums[kSquares + label] = errors.detach().square().sum();
    sums[kMagnitudes + label] = errors.detach().abs().sum();
  };
  const at::Tensor atoms = batch.fact(kAtoms);
  const at::Tensor energy =
      prediction.energies.sub(batch.fact(kEnergy)).mul(batch.fact(kHasEnergy)).div(atoms);
  add(kEnergyLabel, energy, energy);
  if (prediction.forces.defined()) {
    const at::Tensor is_known = batch.fact(kHasForces).index_select(0, batch.graphs).unsqueeze(1);
    const at::Tensor forces = prediction.forces.sub(batch.forces).mul(is_known);
    add(kForcesLabel, forces, forces);
    const at::Tensor stress =
        prediction.stresses.sub(batch.stresses).mul(batch.fact(kHasStress).view({-1, 1, 1}));
    // Times the volume of an atom, it is an energy per atom too.
    add(kStressLabel, stress, stress.mul(batch.fact(kVolume).div(atoms).view({-1, 1, 1})));
  }
  return at::stack(sums);
}

at::Tensor loss_of(const at::Tensor& sums, const LossConfig& weights, const LabelCounts& labels) {
  const ByLabel<double> factors = loss_factors(weights, labels);
  at::Tensor loss = sums.new_zeros({});
  for (const Label label : kLabels) loss = loss.add(sums[kLossSquares + label], factors[label]);
  return loss;
}

}  // namespace pinscope::trainer
