#include "trainer/model/statistics.h"

#include <ATen/ops/linalg_pinv.h>
#include <ATen/ops/tensor.h>

#include <algorithm>

namespace pinscope::trainer {
namespace {

constexpr std::int64_t kAtomsToCountNeighbours = 5000;

std::size_t species_of(const Summary::Element& element, const std::vector<std::uint8_t>& elements) {
  return std::ranges::find(elements, element.number) - elements.begin();
}

// The fit is around the mean per atom, which is then what species get that the data cannot tell
// apart.
std::vector<double> fit_shifts(const std::vector<const Summary*>& with_energy,
                               const std::vector<std::uint8_t>& elements) {
  const std::int64_t count = std::ssize(elements);
  double mean = 0;
  for (const Summary* summary : with_energy) {
    mean += summary->energy / static_cast<double>(summary->atoms * std::ssize(with_energy));
  }
  std::vector<double> products(count * count);
  std::vector<double> sums(count);
  for (const Summary* summary : with_energy) {
    const auto atoms = static_cast<double>(summary->atoms);
    for (const Summary::Element& a : summary->elements) {
      const std::size_t row = species_of(a, elements);
      sums[row] += a.atoms / atoms * (summary->energy / atoms - mean);
      for (const Summary::Element& b : summary->elements) {
        products[row * count + species_of(b, elements)] += a.atoms / atoms * b.atoms / atoms;
      }
    }
  }
  const at::Tensor inverse = at::linalg_pinv(at::tensor(products, at::kDouble).view({count, count}),
                                             /*rcond=*/1e-11, /*hermitian=*/true);
  const at::Tensor shifts = inverse.mv(at::tensor(sums, at::kDouble)).add(mean);
  return {shifts.const_data_ptr<double>(), shifts.const_data_ptr<double>() + count};
}

double residual_per_atom(const std::vector<const Summary*>& with_energy,
                         const std::vector<double>& shifts,
                         const std::vector<std::uint8_t>& elements) {
  double mean_square = 0;
  for (const Summary* summary : with_energy) {
    double left = summary->energy;
    for (const auto& element : summary->elements)
      left -= element.atoms * shifts[species_of(element, elements)];
    mean_square += std::pow(left / static_cast<double>(summary->atoms), 2) /
                   static_cast<double>(with_energy.size());
  }
  return std::sqrt(mean_square);
}

double mean_neighbours(const Dataset& dataset, const Indices& training, double cutoff) {
  Dataset::Reader reader(dataset);
  std::int64_t atoms = 0;
  std::int64_t edges = 0;
  for (const std::int64_t index : training) {
    edges += std::ssize(reader.graph(index, reader.structure(index), cutoff).edges);
    atoms += dataset[index].atoms;
    if (atoms >= kAtomsToCountNeighbours) break;
  }
  return static_cast<double>(edges) / static_cast<double>(atoms);
}

}  // namespace

Statistics statistics_of(const Dataset& dataset, const Indices& training,
                         const std::vector<std::uint8_t>& elements, double cutoff) {
  std::vector<const Summary*> with_energy;
  // The last of each is over all species.
  std::vector<double> squares(elements.size() + 1);
  std::vector<double> components(elements.size() + 1);
  for (const std::int64_t index : training) {
    const Summary& summary = dataset[index];
    if (summary.labels.energies != 0) with_energy.push_back(&summary);
    if (summary.labels.atoms_with_forces == 0) continue;
    for (const Summary::Element& element : summary.elements) {
      for (const std::size_t at : {species_of(element, elements), elements.size()}) {
        squares[at] += element.squared_forces;
        components[at] += 3 * element.atoms;
      }
    }
  }

  Statistics statistics = {.shifts = fit_shifts(with_energy, elements),
                           .neighbours = std::max(1.0, mean_neighbours(dataset, training, cutoff))};
  const double scale = squares.back() > 0
                           ? std::sqrt(squares.back() / components.back())
                           : residual_per_atom(with_energy, statistics.shifts, elements);
  if (scale > 1e-9) statistics.error_scale = scale;
  for (std::size_t species = 0; species < elements.size(); ++species) {
    // Atoms that symmetry holds still must not get a scale of zero.
    const double own = components[species] > 0 ? std::sqrt(squares[species] / components[species])
                                               : statistics.error_scale;
    statistics.scales.push_back(std::max(own, statistics.error_scale / 10));
  }
  return statistics;
}

}  // namespace pinscope::trainer
