// Boxes of water, labelled by the potential of docs/trainer.md. Units are eV and angstroms.

#include <numeric>

#include "trainer/base/error.h"
#include "trainer/base/random.h"
#include "trainer/data/neighbours.h"
#include "trainer/data/source.h"

namespace pinscope::trainer {
namespace {

constexpr double kBondLength = 1.0, kBondStiffness = 45;
constexpr double kAngle = 1.9, kAngleStiffness = 3.3;
constexpr double kHydrogenCharge = 0.41, kCoulomb = 14.4;
constexpr double kSigma = 3.17, kEpsilon = 0.0067;
constexpr double kRange = 5;
// Between molecules on a cubic lattice, at 1 g/cm3.
constexpr double kSpacing = 3.104;

// Each molecule is O, H, H.
bool is_oxygen(std::int64_t atom) { return atom % 3 == 0; }

Vector random_vector(Random& random) { return {random.normal(), random.normal(), random.normal()}; }

Structure place_molecules(std::int64_t molecules, Random& random) {
  std::int64_t side = 1;
  while (side * side * side < molecules) ++side;
  const double spacing = kSpacing * (0.98 + 0.04 * random.uniform());
  const double edge = spacing * static_cast<double>(side);
  Structure box = {.cell = {{{edge, 0, 0}, {0, edge, 0}, {0, 0, edge}}},
                   .periodic = {true, true, true}};

  std::vector<std::int64_t> sites(side * side * side);
  std::iota(sites.begin(), sites.end(), 0);
  random.shuffle(sites);
  sites.resize(molecules);
  for (const std::int64_t site : sites) {
    const auto along = [&](std::int64_t stride) {
      return static_cast<double>(site / stride % side);
    };
    const Vector oxygen =
        spacing * Vector{along(1), along(side), along(side * side)} + 0.08 * random_vector(random);
    const Vector first = unit(random_vector(random));
    const Vector across = unit(cross(first, random_vector(random)));
    const double angle = kAngle + 0.08 * random.normal();
    box.positions.push_back(oxygen);
    for (const Vector bond : {first, std::cos(angle) * first + std::sin(angle) * across}) {
      box.positions.push_back(oxygen + (kBondLength + 0.025 * random.normal()) * bond);
    }
    box.numbers.insert(box.numbers.end(), {8, 1, 1});
  }
  return box;
}

class Labels {
 public:
  explicit Labels(const Structure& box) : box_(box), forces_(box.atoms()) {
    const Graph graph = radius_graph(box, kRange);
    for (std::int64_t atom = 0; atom < box.atoms(); ++atom) {
      if (is_oxygen(atom)) add_molecule(atom);
      for (auto e = graph.first[atom]; e < graph.first[atom + 1]; ++e)
        add_pair(atom, graph.edges[e]);
    }
  }

  std::vector<Field> fields() const {
    return {
        {"energy", {energy_}}, {"forces", numbers_of(forces_)}, {"stress", numbers_of(stress_)}};
  }

 private:
  // `slope` is that of the energy with the offset from one atom to the other.
  void add_slope(std::int64_t from, std::int64_t to, Vector offset, Vector slope) {
    forces_[from] += slope;
    forces_[to] -= slope;
    const Vector per_volume = 1 / box_.volume() * slope;
    stress_[0] += offset.x * per_volume;
    stress_[1] += offset.y * per_volume;
    stress_[2] += offset.z * per_volume;
  }

  void add_molecule(std::int64_t oxygen) {
    const auto bond = [&](int n) { return box_.positions[oxygen + n] - box_.positions[oxygen]; };
    const double cosine = dot(unit(bond(1)), unit(bond(2)));
    const double bend = std::acos(cosine) - kAngle;
    energy_ += kAngleStiffness / 2 * bend * bend;
    for (const int n : {1, 2}) {
      const double r = length(bond(n));
      energy_ += kBondStiffness / 2 * (r - kBondLength) * (r - kBondLength);
      const Vector opening = unit(cosine * unit(bond(n)) - unit(bond(3 - n)));
      add_slope(oxygen, oxygen + n, bond(n),
                kBondStiffness * (r - kBondLength) * unit(bond(n)) +
                    kAngleStiffness * bend / r * opening);
    }
  }

  // The graph has each pair twice.
  void add_pair(std::int64_t atom, const Edge& edge) {
    const std::int64_t other = edge.neighbour;
    const Vector direct = box_.positions[other] - box_.positions[atom];
    if (atom / 3 == other / 3 && length(direct - edge.offset) < 1e-6) return;
    const auto charge = [](std::int64_t of) { return (is_oxygen(of) ? -2 : 1) * kHydrogenCharge; };
    const double r = length(edge.offset);
    double bare = kCoulomb * charge(atom) * charge(other) / r;
    double bare_slope = -bare / r;
    if (is_oxygen(atom) && is_oxygen(other)) {
      const double sixth = std::pow(kSigma / r, 6);
      bare += 4 * kEpsilon * (sixth * sixth - sixth);
      bare_slope -= 4 * kEpsilon * (12 * sixth * sixth - 6 * sixth) / r;
    }
    const double fade = 1 - r * r / (kRange * kRange);
    energy_ += bare * fade * fade / 2;
    const double slope = bare_slope * fade * fade - bare * fade * 4 * r / (kRange * kRange);
    add_slope(atom, other, edge.offset, slope / 2 * unit(edge.offset));
  }

  const Structure& box_;
  double energy_ = 0;
  std::vector<Vector> forces_;
  std::vector<Vector> stress_ = std::vector<Vector>(3);
};

class WaterBoxes : public Source {
 public:
  WaterBoxes(std::int64_t boxes, std::int64_t molecules) : boxes_(boxes), molecules_(molecules) {}

  void for_each_place(const std::function<void(Place)>& visit) override {
    for (std::int64_t box = 0; box < boxes_; ++box) visit({.key = box});
  }

  Record read(Place place) override {
    Random random(0, Random::Use::water, place.key);
    Record record = {place_molecules(molecules_, random)};
    record.fields = Labels(record.structure).fields();
    return record;
  }

  std::string name_of(Place place) const override {
    return fmt::format("water box {}", place.key + 1);
  }

 private:
  std::int64_t boxes_, molecules_;
};

}  // namespace

std::unique_ptr<Source> open_water_boxes(std::int64_t boxes, std::int64_t molecules) {
  return std::make_unique<WaterBoxes>(boxes, molecules);
}

}  // namespace pinscope::trainer
