#include <cuda_runtime_api.h>

#include <cstring>

#include "driver.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDeviceCount(int* count) {
  mock::driver().is_started = true;
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {.name = "Mock", .totalGlobalMem = 8192 * mock::kMiB};
  std::memset(&properties->uuid, 0xab, sizeof properties->uuid);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  return static_cast<cudaError_t>(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(data), bytes));
}

cudaError_t cudaFree(void* data) {
  return static_cast<cudaError_t>(cuMemFree(reinterpret_cast<CUdeviceptr>(data)));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
