// Better values than zero for the results of a few of PyTorch's kernels, on which common jobs would
// otherwise stop. All that the stand-in knows of PyTorch's kernels is here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "dryrun/model/address_space.h"

namespace pinscope::dryrun {

// Stands for an unknown value of this size that the host reads before the next kernel.
struct Guess {
  std::int64_t value;
  std::size_t bytes;
  const char* description;
};

void register_kernel(const void* function, const char* mangled_name);
void observe_upload(Address to, std::span<const std::byte> values);
std::optional<Guess> guess_result(const void* function, void** arguments);

}  // namespace pinscope::dryrun
