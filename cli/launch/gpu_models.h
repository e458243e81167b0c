// The cards that `--dry-run=GPU` knows by name.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace pinscope::cli {

struct GpuModel {
  std::string key;   // What the user types.
  std::string name;  // What the driver calls the card.
  // As CUDA reports it, which is less than the figure on the box.
  std::uint64_t memory_bytes;
  int major, minor;  // The compute capability.
  int multiprocessors;
};

// The first is the default.
std::span<const GpuModel> gpu_models();

}  // namespace pinscope::cli
