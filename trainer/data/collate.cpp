#include "trainer/data/collate.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "trainer/base/error.h"

namespace pinscope::trainer {
namespace {

// A row's own matrix takes about as much memory as this many slots.
constexpr std::int64_t kRowCostInSlots = 4;
constexpr std::int64_t kWidestRow = 256;

struct Example {
  Structure structure;
  Graph graph;
};

// A lone atom has a row too, so that no tensor is empty.
std::int64_t rows_for(std::int64_t edges, std::int64_t width) {
  return std::max<std::int64_t>(1, (edges + width - 1) / width);
}

// With the width that wastes least.
BatchShape shape_of(const std::vector<Example>& examples) {
  BatchShape shape = {.graphs = std::ssize(examples)};
  std::map<std::int64_t, std::int64_t> atoms_by_degree;
  for (const auto& [structure, graph] : examples) {
    shape.atoms += structure.atoms();
    for (std::int64_t atom = 0; atom < structure.atoms(); ++atom)
      ++atoms_by_degree[graph.degree(atom)];
  }
  for (std::int64_t width = 1; width <= kWidestRow; ++width) {
    std::int64_t rows = 0;
    for (const auto& [degree, atoms] : atoms_by_degree) rows += atoms * rows_for(degree, width);
    if (width == 1 ||
        rows * (width + kRowCostInSlots) < shape.rows * (shape.width + kRowCostInSlots)) {
      shape.rows = rows;
      shape.width = width;
    }
  }
  return shape;
}

// Appends to one array of a batch.
template <class Element>
struct Cursor {
  std::byte* next;

  void add(auto number) {
    const auto element = static_cast<Element>(number);
    std::memcpy(next, &element, sizeof element);
    next += sizeof element;
  }
  void add(Vector vector) {
    for (const double number : {vector.x, vector.y, vector.z}) add(number);
  }
};

template <class Real>
void write_edges(const std::vector<Example>& examples, const BatchShape& shape, double cutoff,
                 std::byte* batch) {
  const BatchLayout layout(shape);
  Cursor<Real> offsets = {batch + layout.offsets};
  Cursor<std::int32_t> neighbours = {batch + layout.neighbours};
  Cursor<std::int32_t> centres = {batch + layout.centres};
  Cursor<std::int32_t> first_rows = {batch + layout.first_rows};
  std::int64_t first_atom = 0;
  std::int64_t rows = 0;
  for (const auto& [structure, graph] : examples) {
    for (std::int32_t atom = 0; atom < structure.atoms(); ++atom) {
      first_rows.add(rows);
      const Edge spare = {atom, {2 * cutoff, 0, 0}};
      const std::int64_t own_rows = rows_for(graph.degree(atom), shape.width);
      for (std::int64_t slot = 0; slot < own_rows * shape.width; ++slot) {
        const Edge& edge =
            slot < graph.degree(atom) ? graph.edges[graph.first[atom] + slot] : spare;
        offsets.add(edge.offset);
        neighbours.add(first_atom + edge.neighbour);
        if (slot % shape.width == 0) centres.add(first_atom + atom);
      }
      rows += own_rows;
    }
    first_atom += structure.atoms();
  }
  first_rows.add(rows);
}

void write_atoms(const std::vector<Example>& examples, const BatchLayout& layout,
                 const std::vector<std::uint8_t>& elements, std::byte* batch) {
  Cursor<std::int32_t> species = {batch + layout.species};
  Cursor<std::int32_t> graphs = {batch + layout.graphs};
  Cursor<double> forces = {batch + layout.forces};
  Cursor<double> stresses = {batch + layout.stresses};
  Cursor<double> facts = {batch + layout.facts};
  for (std::size_t graph = 0; graph < examples.size(); ++graph) {
    const Structure& structure = examples[graph].structure;
    for (std::int64_t atom = 0; atom < structure.atoms(); ++atom) {
      const auto element = std::ranges::find(elements, structure.numbers[atom]);
      if (element == elements.end()) throw InputError("the data has changed since the run began");
      species.add(element - elements.begin());
      graphs.add(graph);
      forces.add(structure.forces.empty() ? Vector{} : structure.forces[atom]);
    }
    for (const Vector& row : structure.stress.value_or(Matrix{})) stresses.add(row);
    facts.add(structure.atoms());
    facts.add(structure.volume() != 0 ? structure.volume() : 1);
    facts.add(structure.energy.value_or(0));
    facts.add(structure.energy.has_value());
    facts.add(!structure.forces.empty());
    facts.add(structure.stress.has_value());
  }
}

}  // namespace

BatchLayout::BatchLayout(const BatchShape& shape) : bytes(sizeof shape) {
  const auto take = [&](std::int64_t count, std::size_t each) {
    const std::size_t begin = (bytes + 63) / 64 * 64;
    bytes = begin + count * each;
    return begin;
  };
  offsets = take(shape.rows * shape.width * 3, shape.is_double ? 8 : 4);
  neighbours = take(shape.rows * shape.width, 4);
  centres = take(shape.rows, 4);
  first_rows = take(shape.atoms + 1, 4);
  species = take(shape.atoms, 4);
  graphs = take(shape.atoms, 4);
  forces = take(shape.atoms * 3, 8);
  stresses = take(shape.graphs * 9, 8);
  facts = take(shape.graphs * kFacts, 8);
}

Collator::Collator(const Dataset& dataset, const ModelConfig& model,
                   std::vector<std::uint8_t> elements)
    : reader_(dataset), model_(model), elements_(std::move(elements)) {}

void Collator::collate(std::span<const std::int64_t> indices,
                       const std::function<std::byte*(std::size_t)>& allocate) {
  std::vector<Example> examples;
  for (const std::int64_t index : indices) {
    Structure structure = reader_.structure(index);
    Graph graph = reader_.graph(index, structure, model_.cutoff);
    examples.push_back({std::move(structure), std::move(graph)});
  }
  BatchShape shape = shape_of(examples);
  shape.is_double = model_.dtype == "float64";
  const BatchLayout layout(shape);
  std::byte* batch = allocate(layout.bytes);
  std::memcpy(batch, &shape, sizeof shape);
  (shape.is_double ? write_edges<double> : write_edges<float>)(examples, shape, model_.cutoff,
                                                               batch);
  write_atoms(examples, layout, elements_, batch);
}

}  // namespace pinscope::trainer
