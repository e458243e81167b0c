// A batch is one run of bytes, so that it takes one shared segment, one pinned block and one copy.
//
// Its edges are in rows of `width` slots, and all the slots of a row have one centre atom. So a
// tensor product is one small matrix product for each row, and needs no tensor with both its
// operands' components for each edge. A spare slot holds an edge beyond the cutoff, which counts
// for nothing.
#pragma once

#include <span>

#include "trainer/data/dataset.h"

namespace pinscope::trainer {

struct BatchShape {
  std::int64_t graphs = 0, atoms = 0, rows = 0, width = 0;
  bool is_double = false;
};

// Byte offsets. The shape itself is at 0.
struct BatchLayout {
  explicit BatchLayout(const BatchShape& shape);

  std::size_t offsets;     // [rows, width, 3], of the model's type
  std::size_t neighbours;  // [rows, width] int32
  std::size_t centres;     // [rows] int32, ascending
  std::size_t first_rows;  // [atoms + 1] int32
  std::size_t species;     // [atoms] int32
  std::size_t graphs;      // [atoms] int32
  std::size_t forces;      // [atoms, 3] double
  std::size_t stresses;    // [graphs, 3, 3] double
  std::size_t facts;       // [graphs, kFacts] double
  std::size_t bytes;
};

// A label that a structure lacks is zero, and so is its kHas fact.
enum Fact { kAtoms, kVolume, kEnergy, kHasEnergy, kHasForces, kHasStress, kFacts };

class Collator {
 public:
  // A species is a place in `elements`.
  Collator(const Dataset& dataset, const ModelConfig& model, std::vector<std::uint8_t> elements);

  // Asks `allocate` for the memory once it knows how much.
  void collate(std::span<const std::int64_t> indices,
               const std::function<std::byte*(std::size_t)>& allocate);

 private:
  Dataset::Reader reader_;
  const ModelConfig& model_;
  std::vector<std::uint8_t> elements_;
};

}  // namespace pinscope::trainer
