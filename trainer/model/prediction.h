// Energies, forces and stresses, from the energy's slopes with the edges' offsets.
#pragma once

#include "trainer/model/potential.h"

namespace pinscope::trainer {

// All that predictions need of the model. It is small, and chunks' parts of it join end to end.
struct Response {
  at::Tensor atom_energies;  // [atoms]
  at::Tensor slopes;         // [rows, width, 3]; undefined if not asked for
};

struct Wanted {
  bool slopes;
  bool graph;  // so that a loss on the response can reach the parameters
};

Response respond(const Potential& potential, Chunk chunk, Wanted wanted);

// Of the whole batch, a chunk at a time and with no graph.
Response respond_in_chunks(const Potential& potential, const Batch& batch, bool with_slopes);

// In float64. Without slopes, only the energies are defined.
struct Prediction {
  at::Tensor energies;  // [graphs]
  at::Tensor forces;    // [atoms, 3]
  at::Tensor stresses;  // [graphs, 3, 3]
};

Prediction prediction_of(const Batch& batch, const Response& response);

}  // namespace pinscope::trainer
