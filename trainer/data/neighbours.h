#pragma once

#include "trainer/data/structure.h"

namespace pinscope::trainer {

struct Edge {
  std::int32_t neighbour;
  Vector offset;  // from the centre to that image of the neighbour
};

// The edges of atom i are those from first[i] to first[i + 1].
struct Graph {
  std::vector<Edge> edges;
  std::vector<std::int64_t> first = {0};

  std::int64_t degree(std::int64_t atom) const { return first[atom + 1] - first[atom]; }
};

// Throws InputError if the periodic vectors span no cell.
void check_cell(const Structure& structure);

// Every directed pair closer than the cutoff, with each periodic image, an atom's own too. Throws
// InputError for atoms in one place, or a cell that makes absurdly many images.
Graph radius_graph(const Structure& structure, double cutoff);

}  // namespace pinscope::trainer
