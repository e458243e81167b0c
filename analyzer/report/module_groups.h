#pragma once

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

// The layers of a bare Sequential have only numbers, so "3.mlp" is "model[3].mlp".
std::string module_in_words(const std::string& path);

struct ModuleGroup {
  NamedBytes total;
  std::size_t members = 0;

  std::string name() const {
    return total.name.empty() ? "(the model itself)" : module_in_words(total.name);
  }
  // "Linear x 3". A module that a C++ job marked has no class.
  std::string kind() const;
};

// "layers.3.mlp" is of the pattern "layers.*.mlp". The last part stays, as it names the layer.
std::string pattern_of(const std::string& path);

// "blocks.3.mlp" is in the layer "blocks.3". Empty for a module that is not in a numbered layer.
std::string_view layer_of(std::string_view path);

// A model's repeated layers would fill a list with equal rows. Largest first.
std::vector<ModuleGroup> grouped(const std::vector<NamedBytes>& modules, bool keep_apart = false);

}  // namespace pinscope::analyzer
