// cudaGetDeviceProperties, whose structure differs between CUDA 12 and 13.
#include <cuda_runtime_api.h>

#include <cstring>

#include "dryrun/api/status.h"
#include "dryrun/model/attributes.h"
#include "dryrun/model/settings.h"

using namespace pinscope::dryrun;

namespace {

// The layout of CUDA 12, which the headers of CUDA 13 no longer have. Fields that stay zero are
// folded into arrays.
struct DeviceProperties12 {
  char name[256];
  cudaUUID_t uuid;
  char luid[12];
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
  size_t totalConstMem;
  int major, minor;
  size_t textureAlignment, texturePitchAlignment;
  int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated, canMapHostMemory;
  int computeMode, textureAndSurfaceLimits[40];
  size_t surfaceAlignment;
  int concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, pciDomainID, tccDriver;
  int asyncEngineCount, unifiedAddressing, memoryClockRate, memoryBusWidth, l2CacheSize;
  int persistingL2CacheMaxSize, maxThreadsPerMultiProcessor, streamPrioritiesSupported;
  int globalL1CacheSupported, localL1CacheSupported;
  size_t sharedMemPerMultiprocessor;
  int regsPerMultiprocessor, managedMemory, boardAndHostFeatures[5], concurrentManagedAccess;
  int computePreemptionSupported, canUseHostPointerForRegisteredMem, cooperativeLaunch;
  int cooperativeMultiDeviceLaunch;
  size_t sharedMemPerBlockOptin;
  int pageTableFeatures[2], maxBlocksPerMultiProcessor, accessPolicyMaxWindowSize;
  size_t reservedSharedMemPerBlock;
  int hostRegisterSupported, interopFeatures[3], memoryPoolsSupported, sharingFeatures[6];
  int clusterLaunch, reserved[64];
};
static_assert(sizeof(DeviceProperties12) == 1032);

template <typename Properties>
cudaError_t describe_device(Properties* out, int device) {
  if (!is_device(device)) return fail(cudaErrorInvalidDevice);
  if (out == nullptr) return fail(cudaErrorInvalidValue);
  const auto get = [device](cudaDeviceAttr attribute) {
    return device_attribute(attribute, device);
  };
  Properties& p = *out = {};
  settings().name.copy(p.name, sizeof p.name - 1);
  std::memcpy(&p.uuid, gpu_uuid(visible_gpus()[device]).data(), sizeof p.uuid);
  p.totalGlobalMem = settings().memory_bytes;
  p.major = get(cudaDevAttrComputeCapabilityMajor);
  p.minor = get(cudaDevAttrComputeCapabilityMinor);
  p.multiProcessorCount = get(cudaDevAttrMultiProcessorCount);
  p.pciBusID = get(cudaDevAttrPciBusId);
  p.warpSize = get(cudaDevAttrWarpSize);
  p.maxThreadsPerBlock = get(cudaDevAttrMaxThreadsPerBlock);
  for (int axis = 0; axis < 3; ++axis) {
    p.maxThreadsDim[axis] = get(static_cast<cudaDeviceAttr>(cudaDevAttrMaxBlockDimX + axis));
    p.maxGridSize[axis] = get(static_cast<cudaDeviceAttr>(cudaDevAttrMaxGridDimX + axis));
  }
  p.maxThreadsPerMultiProcessor = get(cudaDevAttrMaxThreadsPerMultiProcessor);
  p.maxBlocksPerMultiProcessor = get(cudaDevAttrMaxBlocksPerMultiprocessor);
  p.regsPerBlock = get(cudaDevAttrMaxRegistersPerBlock);
  p.regsPerMultiprocessor = get(cudaDevAttrMaxRegistersPerMultiprocessor);
  p.sharedMemPerBlock = get(cudaDevAttrMaxSharedMemoryPerBlock);
  p.sharedMemPerBlockOptin = get(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  p.sharedMemPerMultiprocessor = get(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  p.reservedSharedMemPerBlock = get(cudaDevAttrReservedSharedMemoryPerBlock);
  p.totalConstMem = get(cudaDevAttrTotalConstantMemory);
  p.memPitch = get(cudaDevAttrMaxPitch);
  p.textureAlignment = get(cudaDevAttrTextureAlignment);
  p.texturePitchAlignment = get(cudaDevAttrTexturePitchAlignment);
  p.surfaceAlignment = get(cudaDevAttrSurfaceAlignment);
  p.memoryBusWidth = get(cudaDevAttrGlobalMemoryBusWidth);
  p.l2CacheSize = get(cudaDevAttrL2CacheSize);
  p.asyncEngineCount = get(cudaDevAttrAsyncEngineCount);
  p.canMapHostMemory = get(cudaDevAttrCanMapHostMemory);
  p.concurrentKernels = get(cudaDevAttrConcurrentKernels);
  p.unifiedAddressing = get(cudaDevAttrUnifiedAddressing);
  p.streamPrioritiesSupported = get(cudaDevAttrStreamPrioritiesSupported);
  p.globalL1CacheSupported = get(cudaDevAttrGlobalL1CacheSupported);
  p.localL1CacheSupported = get(cudaDevAttrLocalL1CacheSupported);
  p.managedMemory = get(cudaDevAttrManagedMemory);
  p.concurrentManagedAccess = get(cudaDevAttrConcurrentManagedAccess);
  p.computePreemptionSupported = get(cudaDevAttrComputePreemptionSupported);
  p.canUseHostPointerForRegisteredMem = get(cudaDevAttrCanUseHostPointerForRegisteredMem);
  p.cooperativeLaunch = get(cudaDevAttrCooperativeLaunch);
  p.hostRegisterSupported = get(cudaDevAttrHostRegisterSupported);
  p.memoryPoolsSupported = get(cudaDevAttrMemoryPoolsSupported);
  p.clusterLaunch = get(cudaDevAttrClusterLaunch);
  if constexpr (requires { p.clockRate; }) {
    p.clockRate = get(cudaDevAttrClockRate);
    p.memoryClockRate = get(cudaDevAttrMemoryClockRate);
    p.deviceOverlap = get(cudaDevAttrGpuOverlap);
  }
  return cudaSuccess;
}

}  // namespace

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return describe_device(properties, device);
}

extern "C" cudaError_t cudaGetDeviceProperties_v2(void* properties, int device) {
  return describe_device(static_cast<DeviceProperties12*>(properties), device);
}
