// The runtime's calls that list, choose and describe devices.
#include <cuda_runtime_api.h>

#include <cstdio>

#include "dryrun/api/status.h"
#include "dryrun/model/attributes.h"
#include "dryrun/model/contexts.h"
#include "dryrun/model/settings.h"

using namespace pinscope::dryrun;

cudaError_t cudaDriverGetVersion(int* version) { return answer(version, kDriverVersion); }

cudaError_t cudaGetDeviceCount(int* count) {
  answer(count, visible_gpus().size());
  return check(is_device(0), cudaErrorNoDevice);
}

cudaError_t cudaGetDevice(int* device) {
  return is_device(0) ? answer(device, current_device()) : fail(cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device) {
  if (!is_device(device)) return fail(is_device(0) ? cudaErrorInvalidDevice : cudaErrorNoDevice);
  set_current_device(device);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (!is_device(device)) return fail(cudaErrorInvalidDevice);
  return answer(value, device_attribute(attribute, device));
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  if (!is_device(device)) return fail(cudaErrorInvalidDevice);
  if (text == nullptr || length <= 0) return fail(cudaErrorInvalidValue);
  std::snprintf(text, length, "%s", gpu_pci_text(visible_gpus()[device]).c_str());
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  if (!is_device(device) || !is_device(peer)) return fail(cudaErrorInvalidDevice);
  return answer(can_access, device != peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
  return check(is_device(peer), cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return check(is_device(peer), cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  answer(least, 0);
  return answer(greatest, -5);
}
