// Memory operations that the runtime and the driver API share. They return the error without
// keeping it, since the driver API has no last error.
#pragma once

#include <driver_types.h>

#include <cstddef>

#include "dryrun/model/host_memory.h"

namespace pinscope::dryrun {

cudaError_t allocate_device(void** pointer, std::size_t bytes);
cudaError_t allocate_pooled(void** pointer, std::size_t bytes, int device);
cudaError_t allocate_host(void** pointer, std::size_t bytes, HostKind kind);
// Takes device, pooled and managed memory.
cudaError_t free_device(void* pointer);
cudaError_t free_pinned(void* pointer);
cudaError_t register_host(void* pointer, std::size_t bytes);
cudaError_t unregister_host(void* pointer);
cudaError_t memory_info(std::size_t* free_bytes, std::size_t* total_bytes);

struct PointerInfo {
  cudaMemoryType type;
  int device;
};
PointerInfo describe_pointer(const void* pointer);

// There is no work to wait for, but a pool gives back its idle memory at such moments.
void synchronize();

}  // namespace pinscope::dryrun
