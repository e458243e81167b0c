// A collated batch as tensors on the device. data/collate.h describes each.
#pragma once

#include <ATen/core/Tensor.h>

#include "trainer/data/collate.h"

namespace pinscope::trainer {

// All the edges of some centre atoms. Their energies depend on nothing else.
struct Chunk {
  at::Tensor offsets;            // [rows, width, 3]
  at::Tensor neighbour_species;  // [rows, width]
  at::Tensor centres;            // [rows], counted from the chunk's first atom
  at::Tensor species;            // [atoms]
};

struct Batch {
  // Where a chunk begins.
  struct Cut {
    std::int64_t atom, row;
  };

  // It has at most `chunks` chunks, of about as many rows each.
  Batch(at::Tensor host_bytes, c10::Device device, std::int64_t chunks);

  std::size_t chunks() const { return cuts.size() - 1; }
  Chunk chunk(std::size_t index) const;
  at::Tensor fact(Fact which) const { return facts.select(1, which); }

  at::Tensor offsets, neighbours, centres, species, graphs, forces, stresses, facts;
  std::vector<Cut> cuts;  // and where the last one ends
};

}  // namespace pinscope::trainer
