#include "trainer/model/prediction.h"

#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

namespace pinscope::trainer {

Response respond(const Potential& potential, Chunk chunk, Wanted wanted) {
  const c10::AutoGradMode records(wanted.graph || wanted.slopes);
  chunk.offsets = chunk.offsets.detach().requires_grad_(wanted.slopes);
  Response response = {potential.atom_energies(chunk)};
  if (wanted.slopes) {
    response.slopes =
        torch::autograd::grad({response.atom_energies.sum()}, {chunk.offsets}, {},
                              /*retain_graph=*/wanted.graph, /*create_graph=*/wanted.graph)[0];
  }
  if (!wanted.graph) response.atom_energies = response.atom_energies.detach();
  return response;
}

Response respond_in_chunks(const Potential& potential, const Batch& batch, bool with_slopes) {
  std::vector<at::Tensor> energies;
  std::vector<at::Tensor> slopes;
  for (std::size_t i = 0; i < batch.chunks(); ++i) {
    const Response part =
        respond(potential, batch.chunk(i), {.slopes = with_slopes, .graph = false});
    energies.push_back(part.atom_energies);
    slopes.push_back(part.slopes);
  }
  return {at::cat(energies), with_slopes ? at::cat(slopes) : at::Tensor()};
}

Prediction prediction_of(const Batch& batch, const Response& response) {
  const auto zeros_like = [](const at::Tensor& label) { return label.new_zeros(label.sizes()); };
  Prediction prediction = {
      zeros_like(batch.fact(kEnergy)).index_add(0, batch.graphs, response.atom_energies)};
  if (!response.slopes.defined()) return prediction;

  // An offset is its neighbour's position less its centre's, and a strain acts on it directly.
  const at::Tensor slopes = response.slopes.to(at::kDouble);
  prediction.forces =
      zeros_like(batch.forces)
          .index_add(0, batch.centres, slopes.sum(1))
          .index_add(0, batch.neighbours.flatten(), slopes.flatten(0, 1), /*alpha=*/-1);
  const at::Tensor by_row = batch.offsets.to(at::kDouble).transpose(1, 2).matmul(slopes);
  prediction.stresses = zeros_like(batch.stresses)
                            .index_add(0, batch.graphs.index_select(0, batch.centres), by_row)
                            .div(batch.fact(kVolume).view({-1, 1, 1}));
  return prediction;
}

}  // namespace pinscope::trainer
