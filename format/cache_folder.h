#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

namespace pinscope::format {

// For the user's files that can be made again. It may not exist yet.
inline std::filesystem::path cache_folder() {
  for (const auto& [name, below] :
       {std::pair{"XDG_CACHE_HOME", "pinscope"}, {"HOME", ".cache/pinscope"}}) {
    const char* base = std::getenv(name);
    if (base != nullptr && access(base, W_OK) == 0) return std::filesystem::path(base) / below;
  }
  return std::filesystem::temp_directory_path() / fmt::format("pinscope-{}", getuid());
}

}  // namespace pinscope::format
