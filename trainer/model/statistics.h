#pragma once

#include "trainer/data/plan.h"

namespace pinscope::trainer {

// What brings the model's inner values near 1, whatever the data's units.
struct Statistics {
  std::vector<double> shifts;  // of each species' energy, by least squares
  std::vector<double> scales;  // of each species: the root mean square of its forces
  double error_scale = 1;      // the same over all species; errors count in this unit
  double neighbours = 1;       // of an atom, on average
};

// Without forces, the scale is that of what the shifts leave of the energy per atom.
Statistics statistics_of(const Dataset& dataset, const Indices& training,
                         const std::vector<std::uint8_t>& elements, double cutoff);

}  // namespace pinscope::trainer
