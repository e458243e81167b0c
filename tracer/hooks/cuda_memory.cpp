// The CUDA runtime's allocations, frees and copies.

#include "tracer/cupti/session.h"
#include "tracer/hooks/blocks.h"
#include "tracer/hooks/cuda_devices.h"
#include "tracer/stacks/current_stack.h"

namespace pinscope::tracer {
namespace {

using format::CudaCall;
using Size = std::size_t;

struct Request {
  CudaCall call;
  Size bytes;
  const void* caller = nullptr;
  const void* stream = nullptr;
  const void* pool = nullptr;
};

template <class... Arguments>
int call_recorded(Hook hook, Arguments... arguments) {
  const ScopedValue recorded(t_call_is_recorded, true);
  return call_next(hook, arguments...);
}

constexpr int kOutOfMemory = 2;

// PyTorch's reserved bytes are the size of this pool, as it has no cache of its own then.
void write_pool_size(Recording& recording, int device) {
  static constinit std::array<std::atomic<u64>, 128> sizes = {};
  if (device < 0 || device >= static_cast<int>(sizes.size()) || is_capturing()) return;
  const std::optional<u64> bytes = pool_reserved_bytes(device);
  if (bytes && sizes[device].exchange(*bytes, std::memory_order_relaxed) != *bytes)
    recording.write(format::PoolReserved{static_cast<u32>(device), *bytes});
}

int record_allocation(Hook hook, const Request& request, int status, void* const* data) {
  if (status == 0) attach_cupti(version_of(hook));
  Recording recording;
  if (!recording) return status;
  const bool on_host = request.call == CudaCall::host_alloc ||
                       request.call == CudaCall::malloc_host ||
                       request.call == CudaCall::host_register;
  if (status != 0) {
    if (status == kOutOfMemory && !on_host) t_blocks.full_device = current_device(hook);
    const u32 stack = current_stack(recording);
    recording.write(
        format::CudaFailure{request.call, request.bytes, static_cast<u32>(status), stack});
  } else if (request.bytes != 0) {
    const int device = on_host ? 0 : current_device(hook);
    if (!on_host) describe_gpu(recording, device);
    const bool for_pytorch =
        on_host ? t_blocks.in_pinned_allocator : is_for_device_allocator(request.caller);
    if (for_pytorch && request.call == CudaCall::malloc_async) write_pool_size(recording, device);
    const u32 stack = current_stack(recording);
    recording.write(format::CudaAlloc{request.call, address_of(*data), request.bytes,
                                      static_cast<u32>(device), address_of(request.stream),
                                      address_of(request.pool), for_pytorch, stack});
  }
  return status;
}

template <class... Rest>
int allocate(Hook hook, const Request& request, void** data, Rest... rest) {
  return record_allocation(hook, request, call_recorded(hook, data, request.bytes, rest...), data);
}

int register_host(Hook hook, void* data, Size bytes, unsigned flags) {
  return record_allocation(hook, {CudaCall::host_register, bytes},
                           call_recorded(hook, data, bytes, flags), &data);
}

template <class... Rest>
int release(Hook hook, void* data, Rest... rest) {
  if (data != nullptr) record(format::CudaFree{address_of(data)});
  return call_recorded(hook, data, rest...);
}

int record_copy(int status, void* to, const void* from, Size bytes, int kind) {
  // CopyDirection has the values of cudaMemcpyKind.
  if (status == 0 && bytes != 0) {
    record(format::Copy{
        {address_of(from)}, {address_of(to)}, bytes, static_cast<format::CopyDirection>(kind)});
  }
  return status;
}

template <class... Rest>
int copy(Hook hook, void* to, const void* from, Size bytes, int kind, Rest... rest) {
  return record_copy(call_next(hook, to, from, bytes, kind, rest...), to, from, bytes, kind);
}

int copy_peer(Hook hook, void* to, int to_device, const void* from, int from_device, Size bytes,
              void* stream) {
  return record_copy(call_next(hook, to, to_device, from, from_device, bytes, stream), to, from,
                     bytes, static_cast<int>(format::CopyDirection::on_device));
}

}  // namespace

#define CALLER __builtin_return_address(0)

PINSCOPE_CUDA_HOOK(cudaMalloc, allocate, (void** data, Size bytes),
                   {CudaCall::malloc, bytes, CALLER}, data)
PINSCOPE_CUDA_HOOK(cudaMallocManaged, allocate, (void** data, Size bytes, unsigned flags),
                   {CudaCall::malloc_managed, bytes, CALLER}, data, flags)
PINSCOPE_CUDA_HOOK(cudaHostAlloc, allocate, (void** data, Size bytes, unsigned flags),
                   {CudaCall::host_alloc, bytes}, data, flags)
PINSCOPE_CUDA_HOOK(cudaMallocHost, allocate, (void** data, Size bytes),
                   {CudaCall::malloc_host, bytes}, data)
PINSCOPE_CUDA_HOOK(cudaHostRegister, register_host, (void* data, Size bytes, unsigned flags), data,
                   bytes, flags)
PINSCOPE_CUDA_HOOK(cudaFree, release, (void* data), data)
PINSCOPE_CUDA_HOOK(cudaFreeHost, release, (void* data), data)
PINSCOPE_CUDA_HOOK(cudaHostUnregister, release, (void* data), data)
PINSCOPE_CUDA_HOOK(cudaMemcpyPeerAsync, copy_peer,
                   (void* to, int to_device, const void* from, int from_device, Size bytes,
                    void* stream),
                   to, to_device, from, from_device, bytes, stream)

// Code compiled for a default stream per thread calls these under a second name.
#define PINSCOPE_STREAM_HOOKS(async_suffix, sync_suffix)                                         \
  PINSCOPE_CUDA_HOOK(cudaMallocAsync##async_suffix, allocate,                                    \
                     (void** data, Size bytes, void* stream),                                    \
                     {CudaCall::malloc_async, bytes, CALLER, stream}, data, stream)              \
  PINSCOPE_CUDA_HOOK(cudaMallocFromPoolAsync##async_suffix, allocate,                            \
                     (void** data, Size bytes, void* pool, void* stream),                        \
                     {CudaCall::malloc_async, bytes, CALLER, stream, pool}, data, pool, stream)  \
  PINSCOPE_CUDA_HOOK(cudaFreeAsync##async_suffix, release, (void* data, void* stream), data,     \
                     stream)                                                                     \
  PINSCOPE_CUDA_HOOK(cudaMemcpy##sync_suffix, copy,                                              \
                     (void* to, const void* from, Size bytes, int kind), to, from, bytes, kind)  \
  PINSCOPE_CUDA_HOOK(cudaMemcpyAsync##async_suffix, copy,                                        \
                     (void* to, const void* from, Size bytes, int kind, void* stream), to, from, \
                     bytes, kind, stream)
PINSCOPE_STREAM_HOOKS(, )
PINSCOPE_STREAM_HOOKS(_ptsz, _ptds)

}  // namespace pinscope::tracer
