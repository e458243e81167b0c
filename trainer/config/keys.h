// The settings by name.
#pragma once

#include <map>

#include "trainer/config/config.h"

namespace pinscope::trainer {

// The key as the manual spells it, whatever its case and with - or _. Throws InputError, which
// names the nearest.
std::string known_key(std::string_view typed);

// Whether keys start with this and a dot.
bool is_section(std::string_view typed);

// An empty value stands for the default. Throws InputError.
void set_key(Config& config, const std::string& key, std::string_view value);

// The settings that decide what is learnt, and not only how fast or in how much memory.
using Recipe = std::map<std::string, std::string>;
Recipe recipe_of(Config config);

// A line for each key, with its default.
std::string describe_keys();

}  // namespace pinscope::trainer
