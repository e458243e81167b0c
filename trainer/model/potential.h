// A strictly local, E(3)-equivariant interatomic potential.
#pragma once

#include "trainer/model/layer.h"
#include "trainer/model/statistics.h"

namespace pinscope::trainer {

class Potential {
 public:
  Potential(const ModelConfig& config, const Statistics& statistics, std::int64_t seed,
            c10::Device device);

  // [atoms], in float64: a total energy is far larger than the differences that matter.
  at::Tensor atom_energies(const Chunk& chunk) const;

  const Weights& weights() const { return weights_; }
  const at::Tensor& error_scale() const { return error_scale_; }

 private:
  EdgeState two_body(const Chunk& chunk, const EdgeGeometry& geometry) const;
  at::Tensor readout(const Chunk& chunk, const at::Tensor& latent) const;

  Weights weights_;
  at::Tensor shifts_, scales_, error_scale_, neighbours_;
  Geometry geometry_;
  at::Tensor one_hot_;
  Mlp two_body_;
  WeightedHarmonics embedding_;
  std::vector<Layer> layers_;
  Mlp edge_energy_;
  at::Tensor species_energy_;
};

}  // namespace pinscope::trainer
