#pragma once

#include "trainer/config/config.h"
#include "trainer/model/batch.h"
#include "trainer/model/geometry.h"
#include "trainer/model/mlp.h"
#include "trainer/model/tensor_product.h"

namespace pinscope::trainer {

// What an edge carries from layer to layer.
struct EdgeState {
  at::Tensor latent;    // [rows, width, latent]: invariant
  at::Tensor features;  // [rows, channels, components, width]: equivariant
};

// The harmonics of each edge, times weights for each channel and order that its latent gives.
class WeightedHarmonics {
 public:
  WeightedHarmonics(Weights& weights, const std::string& name, const ModelConfig& config);

  // [rows, channels, components, width]
  at::Tensor of_each_edge(const at::Tensor& latent, const at::Tensor& harmonics) const;
  // [rows, channels, components]
  at::Tensor summed_over_rows(const at::Tensor& latent, const at::Tensor& harmonics) const;

 private:
  std::int64_t orders_;
  Mlp linear_;
  at::Tensor order_of_component_;
};

// An edge learns of the other edges of its centre, and of no others. So the model is strictly
// local.
class Layer {
 public:
  Layer(Weights& weights, std::string name, const ModelConfig& config,
        const TensorProduct::Shape& shape);

  // `per_neighbour` keeps a sum over an atom's edges near 1.
  EdgeState operator()(EdgeState edges, const EdgeGeometry& geometry, const Chunk& chunk,
                       const at::Tensor& per_neighbour) const;

 private:
  at::Tensor environment_of_rows(const at::Tensor& latent, const at::Tensor& harmonics,
                                 const Chunk& chunk, const at::Tensor& per_neighbour) const;
  at::Tensor updated(const at::Tensor& latent, const at::Tensor& scalars,
                     const at::Tensor& envelope) const;
  at::Tensor mixed(const at::Tensor& features) const;

  std::string name_;
  WeightedHarmonics environment_;
  TensorProduct product_;
  Mlp latent_;
  at::Tensor mixing_;  // [irreps, channels, channels]; the last layer has none
  at::Tensor irrep_of_component_;
};

}  // namespace pinscope::trainer
