#pragma once

#include "trainer/config/config.h"

namespace pinscope::trainer {

// Writes the data as extended XYZ, labelled by the model in train.checkpoint.
void write_predictions(const Config& config, const std::string& path);

}  // namespace pinscope::trainer
