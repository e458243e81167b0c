// What copies and kernels do to the values in memory. Kernels compute nothing, so a value is known
// only from when the host writes it until the next kernel, which might have overwritten it.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "dryrun/model/guesses.h"

namespace pinscope::dryrun {

// Either side may be host or device memory. Unknown values reach the host as zeros or as the last
// kernel's guess, with a note.
void copy_bytes(void* to, const void* from, std::size_t bytes);
void fill_bytes(void* start, int value, std::size_t bytes);

// Returns false, and invents nothing, unless every value is known.
bool read_known_bytes(const void* start, std::span<std::byte> values);
void forget_bytes(const void* start, std::size_t bytes);

// Says what this thread's next copy to the host is.
void expect_scalar_read(bool is_float);

void run_kernel(const std::optional<Guess>& result = std::nullopt);

}  // namespace pinscope::dryrun
