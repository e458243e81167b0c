#pragma once

#include "trainer/data/dataset.h"

namespace pinscope::trainer {

enum Label { kEnergyLabel, kForcesLabel, kStressLabel };
inline constexpr std::array kLabels = {kEnergyLabel, kForcesLabel, kStressLabel};
template <class Value>
using ByLabel = std::array<Value, kLabels.size()>;

// Sums of errors: each of these places has one for each label. An energy's error is per atom.
inline constexpr int kLossSquares = 0, kSquares = 3, kMagnitudes = 6, kErrorSums = 9;
using ErrorSums = std::array<double, kErrorSums>;

// What each label's kLossSquares is multiplied by.
ByLabel<double> loss_factors(const LossConfig& weights, const LabelCounts& labels);

// Otherwise a step needs one backward pass and not two.
inline bool needs_slopes(const LossConfig& weights, const LabelCounts& labels) {
  const ByLabel<double> factors = loss_factors(weights, labels);
  return factors[kForcesLabel] != 0 || factors[kStressLabel] != 0;
}

struct Metrics {
  struct Error {
    double mae, rmse;
  };

  double loss = 0;
  ByLabel<std::optional<Error>> errors;  // of the labels that are in the loss
};

Metrics metrics_of(const ErrorSums& sums, const LossConfig& weights, const LabelCounts& labels);

}  // namespace pinscope::trainer
