#include "trainer/model/layer.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/einsum.h>

#include "trainer/base/scopes.h"

namespace pinscope::trainer {
namespace {

at::Tensor irrep_of_each_component(Weights& weights, const Irreps& irreps) {
  std::vector<double> places;
  for (int i = 0; i < std::ssize(irreps); ++i) places.insert(places.end(), irreps[i].size(), i);
  return weights.indices(places);
}

}  // namespace

WeightedHarmonics::WeightedHarmonics(Weights& weights, const std::string& name,
                                     const ModelConfig& config)
    : orders_(config.l_max + 1),
      linear_(weights, name, {config.latent, config.multiplicity * orders_}),
      order_of_component_(
          irrep_of_each_component(weights, harmonic_irreps(static_cast<int>(config.l_max)))) {}

at::Tensor WeightedHarmonics::of_each_edge(const at::Tensor& latent,
                                           const at::Tensor& harmonics) const {
  const at::Tensor weights = linear_(latent).transpose(1, 2).unflatten(1, {-1, orders_});
  std::vector<at::Tensor> orders = weights.split(1, 2);
  for (std::int64_t l = 0; l < orders_; ++l) {
    orders[l] = orders[l].mul(harmonics.narrow(1, l * l, 2 * l + 1).unsqueeze(1));
  }
  return at::cat(orders, 2);
}

at::Tensor WeightedHarmonics::summed_over_rows(const at::Tensor& latent,
                                               const at::Tensor& harmonics) const {
  // The map is linear, so the sum can come first, and nothing is made for each edge.
  const at::Tensor every_order = linear_(harmonics.matmul(latent)).unflatten(2, {-1, orders_});
  const at::Tensor own_order =
      order_of_component_.view({1, -1, 1, 1}).expand_as(every_order.narrow(3, 0, 1));
  return every_order.gather(3, own_order).squeeze(3).transpose(1, 2);
}

Layer::Layer(Weights& weights, std::string name, const ModelConfig& config,
             const TensorProduct::Shape& shape)
    : name_(std::move(name)),
      environment_(weights, name_ + ".environment", config),
      product_(weights, name_ + ".product", shape),
      latent_(weights, name_ + ".latent",
              {config.latent + product_.scalars(), config.latent, config.latent}) {
  if (shape.carried.empty()) return;
  mixing_ = weights.parameter(name_ + ".mix",
                              {std::ssize(shape.carried), shape.channels, shape.channels});
  irrep_of_component_ = irrep_of_each_component(weights, shape.carried);
}

EdgeState Layer::operator()(EdgeState edges, const EdgeGeometry& geometry, const Chunk& chunk,
                            const at::Tensor& per_neighbour) const {
  const InModule scope(name_);
  const at::Tensor environment =
      environment_of_rows(edges.latent, geometry.harmonics, chunk, per_neighbour);
  const auto [scalars, carried] = product_(std::exchange(edges.features, {}), environment);
  edges.latent = updated(edges.latent, scalars, geometry.envelope);
  if (mixing_.defined()) edges.features = mixed(carried);
  return edges;
}

at::Tensor Layer::environment_of_rows(const at::Tensor& latent, const at::Tensor& harmonics,
                                      const Chunk& chunk, const at::Tensor& per_neighbour) const {
  const InModule scope("environment");
  const at::Tensor rows = environment_.summed_over_rows(latent, harmonics);
  const at::Tensor atoms = rows.new_zeros({chunk.species.size(0), rows.size(1), rows.size(2)});
  return atoms.index_add(0, chunk.centres, rows).mul(per_neighbour).index_select(0, chunk.centres);
}

at::Tensor Layer::updated(const at::Tensor& latent, const at::Tensor& scalars,
                          const at::Tensor& envelope) const {
  const InModule scope("latent");
  const at::Tensor change = latent_(at::cat({latent, scalars}, 2)).mul(envelope);
  return latent.add(change).div(std::numbers::sqrt2);
}

at::Tensor Layer::mixed(const at::Tensor& features) const {
  const InModule scope("mix");
  const at::Tensor matrices =
      mixing_.div(std::sqrt(mixing_.size(1))).index_select(0, irrep_of_component_);
  return at::einsum("kdc,rckw->rdkw", {matrices, features});
}

}  // namespace pinscope::trainer
