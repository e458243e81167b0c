#include "trainer/train/gradient.h"

#include <torch/csrc/autograd/autograd.h>

#include "trainer/base/scopes.h"

namespace pinscope::trainer {
namespace {

std::vector<at::Tensor> tensors_of(const Response& response) {
  if (!response.slopes.defined()) return {response.atom_energies};
  return {response.atom_energies, response.slopes};
}

// Only towards the parameters: the offsets' gradient would cost as much again, and is of no use.
void backward_to_parameters(const Potential& potential, const std::vector<at::Tensor>& outputs,
                            const std::vector<at::Tensor>& their_gradients) {
  torch::autograd::backward(outputs, their_gradients, /*retain_graph=*/false,
                            /*create_graph=*/false, potential.weights().parameter_tensors());
}

}  // namespace

// A force sums edges of many chunks, so the loss is not a sum over chunks. Its gradient is, once
// the loss's slope with each chunk's response is known. That takes one pass more, which keeps no
// graph.
at::Tensor add_gradient(const Potential& potential, const Batch& batch, const LossConfig& weights,
                        const LabelCounts& labels,
                        const std::function<void()>& before_last_backward) {
  const bool with_slopes = needs_slopes(weights, labels);
  const Wanted with_graph = {.slopes = with_slopes, .graph = true};
  const Response whole = batch.chunks() == 1 ? respond(potential, batch.chunk(0), with_graph)
                                             : respond_in_chunks(potential, batch, with_slopes);
  at::Tensor sums;
  at::Tensor loss;
  {
    const InModule scope("loss");
    for (const at::Tensor& output : tensors_of(whole)) output.requires_grad_();
    sums = error_sums(batch, prediction_of(batch, whole), potential.error_scale());
    loss = loss_of(sums, weights, labels);
  }
  if (batch.chunks() == 1) {
    before_last_backward();
    backward_to_parameters(potential, {loss}, {});
    return sums.detach();
  }

  const std::vector<at::Tensor> pulls = torch::autograd::grad({loss}, tensors_of(whole));
  for (std::size_t i = 0; i < batch.chunks(); ++i) {
    const Batch::Cut begin = batch.cuts[i];
    const Batch::Cut end = batch.cuts[i + 1];
    const Response own_pulls = {pulls[0].slice(0, begin.atom, end.atom),
                                with_slopes ? pulls[1].slice(0, begin.row, end.row) : at::Tensor()};
    const Response part = respond(potential, batch.chunk(i), with_graph);
    if (i + 1 == batch.chunks()) before_last_backward();
    backward_to_parameters(potential, tensors_of(part), tensors_of(own_pulls));
  }
  return sums.detach();
}

}  // namespace pinscope::trainer
