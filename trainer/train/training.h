#pragma once

#include "trainer/config/config.h"
#include "trainer/distributed/launch.h"

namespace pinscope::trainer {

// Trains to train.steps. Returns the exit status, which is 128 and the signal if one stopped it.
int train(const Config& config, const Launch& launch);

}  // namespace pinscope::trainer
