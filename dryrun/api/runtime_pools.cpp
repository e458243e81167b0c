// The stream-ordered allocator, with each device's default pool.
#include <cuda_runtime_api.h>

#include "dryrun/api/memory.h"
#include "dryrun/api/status.h"
#include "dryrun/model/device_memory.h"
#include "dryrun/model/guarded.h"
#include "dryrun/model/settings.h"
#include "dryrun/model/streams.h"

using namespace pinscope::dryrun;

namespace {

cudaMemPool_t pool_handle(int device) { return reinterpret_cast<cudaMemPool_t>(device + 1L); }

int pool_device(cudaMemPool_t pool) { return static_cast<int>(address_of(pool)) - 1; }

int stream_device(cudaStream_t stream) {
  const Guarded<Streams> streams;
  const auto* found = streams->find_stream(address_of(stream));
  return found == nullptr ? -1 : found->device;
}

cudaError_t allocate_on(int device, void** pointer, size_t bytes) {
  if (!is_device(device)) return fail(cudaErrorInvalidValue);
  const cudaError_t error = allocate_pooled(pointer, bytes, device);
  return check(error == cudaSuccess, error);
}

cudaError_t default_pool(cudaMemPool_t* pool, int device) {
  return is_device(device) ? answer(pool, pool_handle(device)) : fail(cudaErrorInvalidDevice);
}

// Null for the reuse policies, which change nothing when every free completes at once.
std::uint64_t* counter(Pool& pool, cudaMemPoolAttr attribute) {
  switch (attribute) {
    case cudaMemPoolAttrReleaseThreshold:
      return &pool.release_threshold;
    case cudaMemPoolAttrReservedMemCurrent:
      return &pool.reserved;
    case cudaMemPoolAttrReservedMemHigh:
      return &pool.reserved_high;
    case cudaMemPoolAttrUsedMemCurrent:
      return &pool.used;
    case cudaMemPoolAttrUsedMemHigh:
      return &pool.used_high;
    default:
      return nullptr;
  }
}

}  // namespace

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return default_pool(pool, device);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return default_pool(pool, device);
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return allocate_on(stream_device(stream), pointer, bytes);
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t) {
  return allocate_on(pool_device(pool), pointer, bytes);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t) {
  return check(free_device(pointer) == cudaSuccess);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep_bytes) {
  if (!is_device(pool_device(pool))) return fail(cudaErrorInvalidValue);
  Guarded<DeviceMemory>()->trim_pool(pool_device(pool), keep_bytes);
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  if (!is_device(pool_device(pool))) return fail(cudaErrorInvalidValue);
  const Guarded<DeviceMemory> memory;
  const std::uint64_t* found = counter(memory->pool(pool_device(pool)), attribute);
  if (found == nullptr) return answer(static_cast<int*>(value), 1);
  return answer(static_cast<std::uint64_t*>(value), *found);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  if (!is_device(pool_device(pool)) || value == nullptr) return fail(cudaErrorInvalidValue);
  const Guarded<DeviceMemory> memory;
  Pool& state = memory->pool(pool_device(pool));
  if (attribute == cudaMemPoolAttrReleaseThreshold) {
    state.release_threshold = *static_cast<std::uint64_t*>(value);
  } else if (attribute == cudaMemPoolAttrReservedMemHigh) {
    state.reserved_high = state.reserved;
  } else if (attribute == cudaMemPoolAttrUsedMemHigh) {
    state.used_high = state.used;
  } else if (counter(state, attribute) != nullptr) {
    return fail(cudaErrorInvalidValue);
  }
  return cudaSuccess;
}

// Allocations that are captured in a graph come from the default pool too, and are counted there.
cudaError_t cudaDeviceGetGraphMemAttribute(int, cudaGraphMemAttributeType, void* value) {
  return answer(static_cast<std::uint64_t*>(value), 0);
}
