#include "trainer/model/irreps.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

namespace pinscope::trainer {
namespace {

double factorial(int n) { return std::tgamma(n + 1); }

// <l1 m1 l2 m2 | l m1+m2>, by Racah's formula.
double complex_coefficient(int l1, int m1, int l2, int m2, int l) {
  const int m = m1 + m2;
  double sum = 0;
  for (int k = 0; k <= l1 + l2 - l; ++k) {
    const auto terms = {k,           l1 + l2 - l - k, l1 - m1 - k,
                        l2 + m2 - k, l - l2 + m1 + k, l - l1 - m2 + k};
    if (std::ranges::min(terms) < 0) continue;
    double term = k % 2 == 0 ? 1 : -1;
    for (const int n : terms) term /= factorial(n);
    sum += term;
  }
  double square = (2 * l + 1) / factorial(l1 + l2 + l + 1);
  for (const int n :
       {l + l1 - l2, l - l1 + l2, l1 + l2 - l, l + m, l - m, l1 + m1, l1 - m1, l2 + m2, l2 - m2}) {
    square *= factorial(n);
  }
  return std::sqrt(square) * sum;
}

// How much of the complex harmonic m there is in the real one of order `real`.
std::complex<double> share_in_real(int real, int m) {
  if (std::abs(real) != std::abs(m)) return 0;
  if (m == 0) return 1;
  const double size = (m > 0 && m % 2 != 0 ? -1 : 1) / std::numbers::sqrt2;
  return real > 0 ? std::complex(size, 0.0) : std::complex(0.0, m < 0 ? size : -size);
}

}  // namespace

int size_of(const Irreps& irreps) {
  int size = 0;
  for (const Irrep irrep : irreps) size += irrep.size();
  return size;
}

Irreps harmonic_irreps(int l_max) {
  Irreps irreps;
  for (int l = 0; l <= l_max; ++l) irreps.push_back({l, l % 2 != 0});
  return irreps;
}

bool can_couple(Irrep a, Irrep b, Irrep result) {
  return std::abs(a.l - b.l) <= result.l && result.l <= a.l + b.l &&
         (a.is_odd != b.is_odd) == result.is_odd;
}

std::vector<Irreps> irreps_by_layer(int layers, int l_max, bool has_full_parity) {
  const Irreps harmonics = harmonic_irreps(l_max);
  // Coupling is symmetric, so this asks both what an irrep can come from and what it can become.
  const auto keep_linked = [&](Irreps irreps, const Irreps& others) {
    std::erase_if(irreps, [&](Irrep irrep) {
      return std::ranges::none_of(others, [&](Irrep other) {
        return std::ranges::any_of(harmonics, [&](Irrep y) { return can_couple(other, y, irrep); });
      });
    });
    return irreps;
  };
  Irreps allowed = harmonics;
  for (const Irrep irrep : has_full_parity ? harmonics : Irreps{}) {
    allowed.push_back({irrep.l, !irrep.is_odd});
  }
  std::vector<Irreps> inputs = {harmonics};
  while (std::ssize(inputs) < layers) inputs.push_back(keep_linked(allowed, inputs.back()));
  Irreps wanted = {{0, false}};
  for (int layer = layers - 1; layer > 0; --layer) {
    wanted = inputs[layer] = keep_linked(inputs[layer], wanted);
  }
  return inputs;
}

std::vector<double> clebsch_gordan(int l_a, int l_b, int l_result) {
  std::vector<double> coefficients;
  for (int result = -l_result; result <= l_result; ++result) {
    for (int a = -l_a; a <= l_a; ++a) {
      for (int b = -l_b; b <= l_b; ++b) {
        std::complex<double> sum = 0;
        for (int m1 = -l_a; m1 <= l_a; ++m1) {
          for (int m2 = -l_b; m2 <= l_b; ++m2) {
            const std::complex<double> share =
                share_in_real(result, m1 + m2) *
                std::conj(share_in_real(a, m1) * share_in_real(b, m2));
            if (share != 0.0) sum += share * complex_coefficient(l_a, m1, l_b, m2, l_result);
          }
        }
        // In the real basis they are all real, or all imaginary.
        coefficients.push_back((l_a + l_b + l_result) % 2 == 0 ? sum.real() : sum.imag());
      }
    }
  }
  return coefficients;
}

}  // namespace pinscope::trainer
