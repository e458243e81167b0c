// Irreducible representations of O(3), in the basis of real spherical harmonics.
#pragma once

#include <compare>
#include <vector>

namespace pinscope::trainer {

struct Irrep {
  int l;
  bool is_odd;

  int size() const { return 2 * l + 1; }
  auto operator<=>(const Irrep&) const = default;
};
using Irreps = std::vector<Irrep>;

int size_of(const Irreps& irreps);
Irreps harmonic_irreps(int l_max);
bool can_couple(Irrep a, Irrep b, Irrep result);

// The irreps that go into each layer's product with the harmonics. Only those are kept that a later
// layer can turn into a scalar.
std::vector<Irreps> irreps_by_layer(int layers, int l_max, bool has_full_parity);

// [result][a][b], with rows of length 1 that are orthogonal.
std::vector<double> clebsch_gordan(int l_a, int l_b, int l_result);

}  // namespace pinscope::trainer
