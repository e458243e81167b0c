#pragma once

#include <c10/core/Device.h>

#include "trainer/distributed/launch.h"

namespace pinscope::trainer {

struct DeviceChoice {
  c10::Device device;
  std::string explanation;
};

// `wanted` is the `device` setting. It makes no CUDA context. Throws InputError.
DeviceChoice choose_device(const std::string& wanted, const Launch& launch);

}  // namespace pinscope::trainer
