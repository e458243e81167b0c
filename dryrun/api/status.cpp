#include "dryrun/api/status.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <utility>

#include "dryrun/api/refusal.h"
#include "dryrun/model/notes.h"

namespace pinscope::dryrun {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

// The driver and the runtime give these errors the same numbers.
struct ErrorText {
  int code;
  const char* runtime_name;
  const char* driver_name;
  const char* message;
};

constexpr std::array<ErrorText, 11> kErrors = {{
    {cudaSuccess, "cudaSuccess", "CUDA_SUCCESS", "no error"},
    {cudaErrorInvalidValue, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE",
     "invalid argument"},
    {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY",
     "out of memory"},
    {cudaErrorNoDevice, "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE",
     "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE",
     "invalid device ordinal"},
    {cudaErrorInvalidResourceHandle, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE",
     "invalid resource handle"},
    {cudaErrorIllegalState, "cudaErrorIllegalState", "CUDA_ERROR_ILLEGAL_STATE",
     "the operation cannot be performed in the present state"},
    {cudaErrorHostMemoryAlreadyRegistered, "cudaErrorHostMemoryAlreadyRegistered",
     "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
     "part or all of the requested memory range is already mapped"},
    {cudaErrorHostMemoryNotRegistered, "cudaErrorHostMemoryNotRegistered",
     "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
     "pointer does not correspond to a registered memory region"},
    {cudaErrorNotSupported, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED",
     "operation not supported"},
    {cudaErrorUnknown, "cudaErrorUnknown", "CUDA_ERROR_UNKNOWN", "unknown error"},
}};

const ErrorText& describe(int code) {
  for (const ErrorText& error : kErrors) {
    if (error.code == code) return error;
  }
  return kErrors.back();
}

}  // namespace

cudaError_t fail(cudaError_t error) { return last_error = error; }

void* new_handle() {
  static std::atomic<std::uintptr_t> last{0x100000};
  return reinterpret_cast<void*>(last += 16);
}

int refuse(const char* call, int status) {
  note_unsupported(call);
  return status;
}

cudaError_t refuse_in_runtime(const char* call) {
  note_unsupported(call);
  return fail(cudaErrorNotSupported);
}

}  // namespace pinscope::dryrun

using namespace pinscope::dryrun;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaPeekAtLastError() { return last_error; }

const char* cudaGetErrorName(cudaError_t error) { return describe(error).runtime_name; }

const char* cudaGetErrorString(cudaError_t error) { return describe(error).message; }

CUresult cuGetErrorName(CUresult error, const char** name) {
  return answer<CUresult>(name, describe(error).driver_name);
}

CUresult cuGetErrorString(CUresult error, const char** message) {
  return answer<CUresult>(message, describe(error).message);
}
