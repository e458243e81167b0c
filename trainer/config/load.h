#pragma once

#include <span>

#include "trainer/config/config.h"

namespace pinscope::trainer {

// The defaults, then the YAML file, then each "key=value". Throws InputError.
Config load_config(const std::string& path, std::span<const std::string> overrides);

}  // namespace pinscope::trainer
