// The driver's memory calls, among them those behind PyTorch's expandable segments.
#include <cuda.h>

#include "dryrun/api/memory.h"
#include "dryrun/api/refusal.h"
#include "dryrun/api/status.h"
#include "dryrun/model/contents.h"
#include "dryrun/model/device_memory.h"
#include "dryrun/model/guarded.h"
#include "dryrun/model/settings.h"

using namespace pinscope::dryrun;

namespace {

// The errors that the shared code returns have the same numbers in both APIs.
CUresult as_driver(cudaError_t error) { return static_cast<CUresult>(error); }

CUresult valid_if(bool valid) { return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

CUresult unsupported(const char* call) {
  return static_cast<CUresult>(refuse(call, CUDA_ERROR_NOT_SUPPORTED));
}

void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

bool is_whole_pages(size_t bytes) { return bytes > 0 && bytes % kDevicePageBytes == 0; }

CUresult copy(void* to, const void* from, size_t bytes) {
  copy_bytes(to, from, bytes);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return answer<CUresult>(bytes, kDevicePageBytes);
}

CUresult cuMemAddressReserve(CUdeviceptr* start, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long) {
  if (start == nullptr || bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  *start = Guarded<DeviceMemory>()->reserve_addresses(bytes, alignment);
  return *start == 0 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr start, size_t bytes) {
  return valid_if(Guarded<DeviceMemory>()->free_addresses(start, bytes));
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long) {
  if (handle == nullptr || properties == nullptr || !is_whole_pages(bytes)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    return unsupported("cuMemCreate of host memory");
  }
  // What a card outside an NVLink fabric answers. PyTorch asks in order to find out.
  if (properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_FABRIC) {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  if (!is_device(properties->location.id)) return CUDA_ERROR_INVALID_DEVICE;
  *handle = Guarded<DeviceMemory>()->create_physical(properties->location.id, bytes);
  return *handle == 0 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return valid_if(Guarded<DeviceMemory>()->release_physical(handle));
}

CUresult cuMemMap(CUdeviceptr start, size_t bytes, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  return valid_if(is_whole_pages(bytes) && Guarded<DeviceMemory>()->map(start, bytes, handle));
}

CUresult cuMemUnmap(CUdeviceptr start, size_t bytes) {
  forget_bytes(pointer_to(start), bytes);
  return valid_if(Guarded<DeviceMemory>()->unmap(start, bytes));
}

CUresult cuMemAlloc(CUdeviceptr* start, size_t bytes) {
  if (start == nullptr || bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  void* pointer = nullptr;
  const cudaError_t error = allocate_device(&pointer, bytes);
  *start = address_of(pointer);
  return as_driver(error);
}

CUresult cuMemFree(CUdeviceptr start) { return as_driver(free_device(pointer_to(start))); }

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned) {
  return as_driver(allocate_host(pointer, bytes, HostKind::kPinned));
}

CUresult cuMemFreeHost(void* pointer) { return as_driver(free_pinned(pointer)); }

CUresult cuMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return as_driver(memory_info(free_bytes, total_bytes));
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return copy(pointer_to(to), from, bytes);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return copy(to, pointer_to(from), bytes);
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const auto [type, device] = describe_pointer(pointer_to(address));
  if (type == cudaMemoryTypeUnregistered) return CUDA_ERROR_INVALID_VALUE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return answer<CUresult>(static_cast<CUdeviceptr*>(value), address);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return answer<CUresult>(static_cast<int*>(value), device);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return answer<CUresult>(static_cast<CUmemorytype*>(value), type == cudaMemoryTypeHost
                                                                     ? CU_MEMORYTYPE_HOST
                                                                     : CU_MEMORYTYPE_DEVICE);
    default:
      return unsupported("cuPointerGetAttribute with this attribute");
  }
}
