#include "trainer/data/neighbours.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "trainer/base/error.h"
#include "trainer/base/random.h"

namespace pinscope::trainer {
namespace {

using RoundedEdges = std::vector<std::array<std::int64_t, 5>>;

std::array<std::int64_t, 5> rounded(std::int64_t centre, std::int64_t neighbour, Vector offset) {
  return {centre, neighbour, std::llround(offset.x * 1e4), std::llround(offset.y * 1e4),
          std::llround(offset.z * 1e4)};
}

RoundedEdges by_trying_every_image(const Structure& structure, double cutoff) {
  const auto reach = [&](int axis) { return structure.periodic[axis] ? 12 : 0; };
  RoundedEdges edges;
  for (int a = -reach(0); a <= reach(0); ++a) {
    for (int b = -reach(1); b <= reach(1); ++b) {
      for (int c = -reach(2); c <= reach(2); ++c) {
        const Vector shift = a * structure.cell[0] + b * structure.cell[1] + c * structure.cell[2];
        for (int pair = 0; pair < structure.atoms() * structure.atoms(); ++pair) {
          const auto [i, j] = std::div(pair, static_cast<int>(structure.atoms()));
          const Vector offset = structure.positions[j] + shift - structure.positions[i];
          if (length(offset) != 0 && length(offset) < cutoff)
            edges.push_back(rounded(i, j, offset));
        }
      }
    }
  }
  return edges;
}

TEST(RadiusGraph, EqualsBruteForceForAnyCellAndBoundary) {
  Random random(1, Random::Use::water);
  const auto within = [&](double size) {
    return size * Vector{random.uniform() - 0.5, random.uniform() - 0.5, random.uniform() - 0.5};
  };
  std::size_t compared = 0;
  for (int trial = 0; trial < 32; ++trial) {
    const double side = trial < 16 ? 2 : 11;
    Structure structure = {.periodic = {(trial & 1) != 0, (trial & 2) != 0, (trial & 4) != 0}};
    const Matrix square = {{{side, 0, 0}, {0, side, 0}, {0, 0, (trial & 8) != 0 ? side : -side}}};
    for (int axis = 0; axis < 3; ++axis) {
      if (structure.periodic[axis]) structure.cell[axis] = square[axis] + within(0.6 * side);
    }
    structure.numbers.resize(6);
    for (int atom = 0; atom < 6; ++atom) structure.positions.push_back(within(2 * side));

    const Graph graph = radius_graph(structure, 5);
    RoundedEdges found;
    for (int atom = 0; atom < 6; ++atom) {
      for (auto e = graph.first[atom]; e < graph.first[atom + 1]; ++e) {
        found.push_back(rounded(atom, graph.edges[e].neighbour, graph.edges[e].offset));
      }
    }
    RoundedEdges expected = by_trying_every_image(structure, 5);
    std::ranges::sort(found);
    std::ranges::sort(expected);
    ASSERT_EQ(found, expected) << "trial " << trial;
    compared += found.size();
  }
  EXPECT_GT(compared, 5000);
}

TEST(RadiusGraph, RefusesWhatHasNoSensibleGraph) {
  Structure pair = {.numbers = {1, 1}, .positions = {{0, 0, 0}, {3, 0, 0}}};
  EXPECT_EQ(radius_graph(pair, 5).edges.size(), 2);
  pair.periodic = {true, true, true};
  EXPECT_THROW(radius_graph(pair, 5), InputError) << "no cell";
  pair.cell = {{{3, 0, 0}, {0, 3, 0}, {0, 0, 3}}};
  EXPECT_THROW(radius_graph(pair, 5), InputError) << "one atom on the other's image";
  pair.cell[0] = {1e-5, 0, 0};
  EXPECT_THROW(radius_graph(pair, 5), InputError) << "millions of images";
}

}  // namespace
}  // namespace pinscope::trainer
