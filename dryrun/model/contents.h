// What copies and kernels do to the values in memory. Kernels compute nothing, so a value is known
// only from when the host writes it until the next kernel, which might have overwritten it.
#pragma once

#include <cstddef>
#include <span>

namespace pinscope::dryrun {

// Either side may be host or device memory. Unknown values reach the host as zeros, with a note.
void copy_bytes(void* to, const void* from, std::size_t bytes);
void fill_bytes(void* start, int value, std::size_t bytes);

// Returns false, and invents nothing, unless every value is known.
bool read_known_bytes(const void* start, std::span<std::byte> values);
void forget_bytes(const void* start, std::size_t bytes);

// `tests_all` marks the kernel of Tensor.all(). Jobs use that to assert that their data is sound,
// so its result reads as true.
void run_kernel(bool tests_all = false);

}  // namespace pinscope::dryrun
