// The runtime's calls that allocate, free and describe memory.
#include <cuda_runtime_api.h>

#include "dryrun/api/memory.h"
#include "dryrun/api/status.h"

using namespace pinscope::dryrun;

namespace {

cudaError_t report(cudaError_t error) { return check(error == cudaSuccess, error); }

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return report(allocate_device(pointer, bytes));
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned) {
  return report(allocate_host(pointer, bytes, HostKind::kManaged));
}

cudaError_t cudaFree(void* pointer) { return report(free_device(pointer)); }

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) {
  return report(allocate_host(pointer, bytes, HostKind::kPinned));
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return report(allocate_host(pointer, bytes, HostKind::kPinned));
}

cudaError_t cudaFreeHost(void* pointer) { return report(free_pinned(pointer)); }

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned) {
  return report(register_host(pointer, bytes));
}

cudaError_t cudaHostUnregister(void* pointer) { return report(unregister_host(pointer)); }

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* host_pointer, unsigned) {
  if (describe_pointer(host_pointer).type != cudaMemoryTypeHost) return fail(cudaErrorInvalidValue);
  return answer(device_pointer, host_pointer);
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return report(memory_info(free_bytes, total_bytes));
}

// Field by field, since the structure is shorter in CUDA 12.
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  if (attributes == nullptr) return fail(cudaErrorInvalidValue);
  const auto [type, device] = describe_pointer(pointer);
  void* address = const_cast<void*>(pointer);
  attributes->type = type;
  attributes->device = device;
  attributes->devicePointer = type == cudaMemoryTypeUnregistered ? nullptr : address;
  attributes->hostPointer = type == cudaMemoryTypeDevice ? nullptr : address;
  return cudaSuccess;
}
