// What the data holds.
#pragma once

#include "trainer/data/dataset.h"

namespace pinscope::trainer {

// For people. The edges of large data are estimated, and it then says "about".
std::string census_line(const Dataset& dataset, double cutoff);

// For programs, with every edge counted.
std::string census_json(const Dataset& dataset, double cutoff);

}  // namespace pinscope::trainer
