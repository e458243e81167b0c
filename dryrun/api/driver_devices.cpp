// The driver's devices, contexts and functions. Each device has its primary context and no other.
#include <cuda.h>

#include <cstdio>
#include <cstring>

#include "dryrun/api/memory.h"
#include "dryrun/api/status.h"
#include "dryrun/model/attributes.h"
#include "dryrun/model/contexts.h"
#include "dryrun/model/settings.h"

using namespace pinscope::dryrun;

namespace {

CUcontext context_of(int device) { return reinterpret_cast<CUcontext>(device + 1L); }

int device_of(CUcontext context) { return static_cast<int>(address_of(context)) - 1; }

CUresult wait_for_device() {
  synchronize();
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned) { return is_device(0) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }

CUresult cuDriverGetVersion(int* version) { return answer<CUresult>(version, kDriverVersion); }

CUresult cuDeviceGetCount(int* count) { return answer<CUresult>(count, visible_gpus().size()); }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return is_device(ordinal) ? answer<CUresult>(device, ordinal) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  return answer<CUresult>(value, device_attribute(static_cast<cudaDeviceAttr>(attribute), device));
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  if (name == nullptr || length <= 0) return CUDA_ERROR_INVALID_VALUE;
  std::snprintf(name, length, "%s", settings().name.c_str());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  if (uuid == nullptr) return CUDA_ERROR_INVALID_VALUE;
  std::memcpy(uuid, gpu_uuid(visible_gpus()[device]).data(), sizeof *uuid);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  return answer<CUresult>(bytes, settings().memory_bytes);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  answer(flags, 0);
  return answer<CUresult>(active, has_context(device));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  create_context(device);
  return answer<CUresult>(context, context_of(device));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return is_device(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return answer<CUresult>(context, has_current_context() ? context_of(current_device()) : nullptr);
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (context == nullptr) {
    clear_current_context();
  } else if (is_device(device_of(context))) {
    set_current_device(device_of(context));
  } else {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) { return answer<CUresult>(device, current_device()); }

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return answer<CUresult>(device, context == nullptr ? current_device() : device_of(context));
}

CUresult cuCtxSynchronize() { return wait_for_device(); }

CUresult cuCtxSynchronize_v2(CUcontext) { return wait_for_device(); }

CUresult cuStreamSynchronize(CUstream) { return wait_for_device(); }

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return answer<CUresult>(value, device_attribute(cudaDevAttrMaxThreadsPerBlock, 0));
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return answer<CUresult>(value, kKernelRegisters);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return answer<CUresult>(value, kernel_version());
    default:
      return answer<CUresult>(value, 0);
  }
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads,
                                                     size_t shared_bytes) {
  return answer<CUresult>(blocks, blocks_per_multiprocessor(threads, shared_bytes));
}
