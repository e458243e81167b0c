#include "dryrun/model/attributes.h"

#include <cuda.h>

#include <algorithm>
#include <array>
#include <limits>

#include "dryrun/model/settings.h"

namespace pinscope::dryrun {
namespace {

constexpr int kKiB = 1024;

// Limits of one multiprocessor, by compute capability.
struct Architecture {
  int capability;
  int kernel_version;
  int threads;
  int blocks;
  int shared_bytes;
  int reserved_shared_bytes;  // Of each block.
};

constexpr std::array<Architecture, 8> kArchitectures = {{
    {70, 75, 2048, 32, 96 * kKiB, 0},
    {75, 75, 1024, 16, 64 * kKiB, 0},
    {80, 80, 2048, 32, 164 * kKiB, kKiB},
    {86, 86, 1536, 16, 100 * kKiB, kKiB},
    {89, 86, 1536, 24, 100 * kKiB, kKiB},
    {90, 90, 2048, 32, 228 * kKiB, kKiB},
    {100, 100, 2048, 32, 228 * kKiB, kKiB},
    {120, 120, 1536, 24, 100 * kKiB, kKiB},
}};

Architecture architecture() {
  Architecture nearest = kArchitectures.front();
  for (const Architecture& known : kArchitectures) {
    if (known.capability <= settings().major * 10 + settings().minor) nearest = known;
  }
  return nearest;
}

}  // namespace

int device_attribute(cudaDeviceAttr attribute, int device) {
  switch (static_cast<int>(attribute)) {
    case cudaDevAttrComputeCapabilityMajor:
      return settings().major;
    case cudaDevAttrComputeCapabilityMinor:
      return settings().minor;
    case cudaDevAttrMultiProcessorCount:
      return settings().multiprocessors;
    case cudaDevAttrPciBusId:
      return gpu_pci_bus(visible_gpus()[device]);
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      return architecture().threads;
    case cudaDevAttrMaxBlocksPerMultiprocessor:
      return architecture().blocks;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
      return architecture().shared_bytes;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      return architecture().shared_bytes - architecture().reserved_shared_bytes;
    case cudaDevAttrReservedSharedMemoryPerBlock:
      return architecture().reserved_shared_bytes;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      return 48 * kKiB;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY:
      return 1024;
    case cudaDevAttrMaxBlockDimZ:
      return 64;
    case cudaDevAttrMaxGridDimX:
    case cudaDevAttrMaxPitch:
      return std::numeric_limits<int>::max();
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ:
      return 65535;
    case cudaDevAttrTotalConstantMemory:
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor:
      return 64 * kKiB;
    case cudaDevAttrWarpSize:
    case cudaDevAttrTexturePitchAlignment:
      return 32;
    case cudaDevAttrTextureAlignment:
    case cudaDevAttrSurfaceAlignment:
      return 512;
    // Speeds are an A100's on every card. They decide no size, but callers divide by them.
    case cudaDevAttrClockRate:
      return 1'410'000;
    case cudaDevAttrMemoryClockRate:
      return 1'215'000;
    case cudaDevAttrGlobalMemoryBusWidth:
      return 5120;
    case cudaDevAttrL2CacheSize:
      return 40 * kKiB * kKiB;
    case cudaDevAttrAsyncEngineCount:
      return 3;
    case cudaDevAttrClusterLaunch:
      return settings().major >= 9 ? 1 : 0;
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrGlobalL1CacheSupported:
    case cudaDevAttrLocalL1CacheSupported:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrComputePreemptionSupported:
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrMemoryPoolsSupported:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return 1;
    default:
      return 0;
  }
}

int kernel_version() { return architecture().kernel_version; }

// As if registers were no limit: the stand-in does not read kernels.
int blocks_per_multiprocessor(int block_threads, std::size_t shared_bytes) {
  const Architecture limits = architecture();
  const auto by_shared = limits.shared_bytes / std::max<std::size_t>(shared_bytes, 1);
  return std::min(
      {limits.blocks, limits.threads / std::max(block_threads, 1), static_cast<int>(by_shared)});
}

}  // namespace pinscope::dryrun
