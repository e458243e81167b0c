#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <vector>

namespace pinscope::trainer {

// The standard fixes its engines' output but not its distributions', and a seed has to mean the
// same in every build.
class Random {
 public:
  enum class Use : std::uint32_t { weights, split, epoch, water };

  Random(std::int64_t seed, Use use, std::int64_t index = 0)
      : seeds_{seed, seed >> 32, static_cast<std::int64_t>(use), index}, engine_(seeds_) {}

  // In [0, 1).
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  void shuffle(std::vector<std::int64_t>& items) {
    for (std::size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[engine_() % left]);
    }
  }

 private:
  std::seed_seq seeds_;
  std::mt19937_64 engine_;
};

}  // namespace pinscope::trainer
