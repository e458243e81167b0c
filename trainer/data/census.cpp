#include "trainer/data/census.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "trainer/base/text.h"
#include "trainer/data/elements.h"

namespace pinscope::trainer {
namespace {

constexpr std::int64_t kAtomsToCount = 20'000;

// From every `stride`th structure.
std::int64_t count_edges(const Dataset& dataset, double cutoff, std::int64_t stride) {
  Dataset::Reader reader(dataset);
  double atoms = 0;
  double edges = 0;
  for (std::int64_t index = 0; index < dataset.size(); index += stride) {
    edges += static_cast<double>(reader.graph(index, reader.structure(index), cutoff).edges.size());
    atoms += static_cast<double>(dataset[index].atoms);
  }
  return std::llround(edges * (static_cast<double>(dataset.atoms()) / atoms));
}

std::vector<std::string_view> symbols_in(const Dataset& dataset) {
  std::vector<std::string_view> symbols;
  for (const std::uint8_t number : dataset.elements()) symbols.push_back(symbol_of(number));
  return symbols;
}

}  // namespace

std::string census_line(const Dataset& dataset, double cutoff) {
  std::vector<std::string> labels;
  const auto add = [&](std::string_view name, std::int64_t known, std::int64_t all,
                       std::string_view of) {
    if (known == all) labels.emplace_back(name);
    if (known != all && known != 0)
      labels.push_back(fmt::format("{} (of {} {})", name, with_commas(known), of));
  };
  add("energy", dataset.labels().energies, dataset.size(), "structures");
  add("forces", dataset.labels().atoms_with_forces, dataset.atoms(), "atoms");
  add("stress", dataset.labels().stresses, dataset.size(), "structures");
  const std::int64_t stride = dataset.size() == 1 ? 1 : 1 + dataset.atoms() / kAtomsToCount;
  return fmt::format("{}: {} structure{}, {} atoms ({}), {}{} edges within {:g}; with {}",
                     dataset.name(), with_commas(dataset.size()), dataset.size() == 1 ? "" : "s",
                     with_commas(dataset.atoms()), fmt::join(symbols_in(dataset), " "),
                     stride == 1 ? "" : "about ", with_commas(count_edges(dataset, cutoff, stride)),
                     cutoff, fmt::join(labels, ", "));
}

std::string census_json(const Dataset& dataset, double cutoff) {
  const nlohmann::ordered_json census = {{"structures", dataset.size()},
                                         {"atoms", dataset.atoms()},
                                         {"edges", count_edges(dataset, cutoff, 1)},
                                         {"cutoff", cutoff},
                                         {"elements", symbols_in(dataset)},
                                         {"structures_with_energy", dataset.labels().energies},
                                         {"atoms_with_forces", dataset.labels().atoms_with_forces},
                                         {"structures_with_stress", dataset.labels().stresses}};
  return census.dump(2);
}

}  // namespace pinscope::trainer
