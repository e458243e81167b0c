#include "trainer/model/potential.h"

#include <ATen/ops/cat.h>

#include "trainer/base/scopes.h"

namespace pinscope::trainer {
namespace {

using LayerWidths = std::vector<std::int64_t>;

at::Tensor identity_matrix(Weights& weights, std::int64_t size) {
  std::vector<double> values(size * size);
  for (std::int64_t i = 0; i < size; ++i) values[i * size + i] = 1;
  return weights.constant(values, {size, size});
}

LayerWidths widths_between(std::int64_t input, LayerWidths widths, std::int64_t output) {
  if (widths.empty() || widths.back() != output) widths.push_back(output);
  widths.insert(widths.begin(), input);
  return widths;
}

std::vector<Layer> layers_of(Weights& weights, const ModelConfig& config) {
  const auto l_max = static_cast<int>(config.l_max);
  std::vector<Irreps> irreps =
      irreps_by_layer(static_cast<int>(config.layers), l_max, config.parity == "full");
  irreps.emplace_back();
  std::vector<Layer> layers;
  layers.reserve(config.layers);
  for (int i = 0; i < config.layers; ++i) {
    layers.emplace_back(weights, "layers." + std::to_string(i), config,
                        TensorProduct::Shape{irreps[i], harmonic_irreps(l_max), irreps[i + 1],
                                             config.multiplicity});
  }
  return layers;
}

}  // namespace

Potential::Potential(const ModelConfig& config, const Statistics& statistics, std::int64_t seed,
                     c10::Device device)
    : weights_(seed, at::TensorOptions(device).dtype(config.dtype == "float64" ? at::kDouble
                                                                               : at::kFloat)),
      shifts_(weights_.statistic("shifts", statistics.shifts)),
      scales_(weights_.statistic("scales", statistics.scales)),
      error_scale_(weights_.statistic("error_scale", {statistics.error_scale})),
      neighbours_(weights_.statistic("neighbours", {statistics.neighbours})),
      geometry_(weights_, config),
      one_hot_(identity_matrix(weights_, shifts_.size(0))),
      two_body_(weights_, "two_body",
                widths_between(2 * shifts_.size(0) + config.bessel_functions, config.two_body_mlp,
                               config.latent)),
      embedding_(weights_, "embedding", config),
      layers_(layers_of(weights_, config)),
      edge_energy_(weights_, "readout", widths_between(config.latent, config.edge_mlp, 1)),
      species_energy_(weights_.parameter("species_energy", shifts_.sizes(), /*deviation=*/0)) {}

at::Tensor Potential::atom_energies(const Chunk& chunk) const {
  const EdgeGeometry geometry = geometry_(chunk.offsets);
  EdgeState edges = two_body(chunk, geometry);
  const at::Tensor per_neighbour = neighbours_.rsqrt().to(weights_.options());
  for (const Layer& layer : layers_)
    edges = layer(std::move(edges), geometry, chunk, per_neighbour);
  return readout(chunk, edges.latent);
}

EdgeState Potential::two_body(const Chunk& chunk, const EdgeGeometry& geometry) const {
  const InModule scope("two_body");
  const at::Tensor& others = chunk.neighbour_species;
  const at::Tensor neighbour =
      one_hot_.index_select(0, others.flatten()).unflatten(0, others.sizes());
  const at::Tensor centre = one_hot_.index_select(0, chunk.species.index_select(0, chunk.centres));
  const at::Tensor pair =
      at::cat({centre.unsqueeze(1).expand_as(neighbour), neighbour, geometry.bessels}, 2);
  const at::Tensor latent = two_body_(pair).mul(geometry.envelope);
  return {latent, embedding_.of_each_edge(latent, geometry.harmonics)};
}

at::Tensor Potential::readout(const Chunk& chunk, const at::Tensor& latent) const {
  const InModule scope("readout");
  const at::Tensor rows = edge_energy_(latent).sum({1, 2}, /*keepdim=*/false, at::kDouble);
  const at::Tensor of_edges =
      rows.new_zeros(chunk.species.sizes()).index_add(0, chunk.centres, rows);
  const auto of_species = [&](const at::Tensor& values) {
    return values.index_select(0, chunk.species);
  };
  return of_edges.div(neighbours_.sqrt())
      .add(of_species(species_energy_))
      .mul(of_species(scales_))
      .add(of_species(shifts_));
}

}  // namespace pinscope::trainer
