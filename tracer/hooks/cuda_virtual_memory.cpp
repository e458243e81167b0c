// The driver's cuMem* calls behind expandable segments. PyTorch asks the runtime for their
// addresses, so the answers are what gets replaced. Versions that use dlsym instead go unseen here,
// and the allocator's own total stands in.

#include "tracer/core/raw_memory.h"
#include "tracer/core/recording.h"
#include "tracer/cupti/session.h"
#include "tracer/hooks/blocks.h"
#include "tracer/hooks/hook.h"
#include "tracer/stacks/current_stack.h"

namespace pinscope::tracer {
namespace {

using format::CudaCall;
using format::VirtualMemory;
using Size = std::size_t;

// The start of CUmemAllocationProp.
struct AllocationProperties {
  int type;
  int handle_types;
  int location_type;
  int location_id;
};
constexpr int kLocatedOnDevice = 1;
constexpr int kDriverOutOfMemory = 2;

template <auto Wrapper>
std::atomic<void*> g_driver_function = nullptr;

template <auto Wrapper, class... Arguments>
int call_driver(Arguments... arguments) {
  const ScopedValue recorded(t_call_is_recorded, true);
  return reinterpret_cast<decltype(Wrapper)>(g_driver_function<Wrapper>.load())(arguments...);
}

int record_outcome(int status, const VirtualMemory& event) {
  Recording recording;
  if (!recording) return status;
  if (status == 0) {
    if (event.device) describe_gpu(recording, static_cast<int>(*event.device));
    recording.write(event);
  } else if (event.call != CudaCall::mem_create || status == kDriverOutOfMemory) {
    // PyTorch also makes this call to ask which kinds of handle there are, and expects a refusal.
    const u32 stack = current_stack(recording);
    recording.write(format::CudaFailure{event.call, event.bytes, static_cast<u32>(status), stack});
  }
  return status;
}

int mem_create(u64* handle, Size bytes, const AllocationProperties* properties, u64 flags) {
  const int status = call_driver<mem_create>(handle, bytes, properties, flags);
  VirtualMemory event = {.call = CudaCall::mem_create, .bytes = bytes};
  if (status == 0) {
    event.handle = *handle;
    if (properties->location_type == kLocatedOnDevice) event.device = properties->location_id;
  }
  return record_outcome(status, event);
}

int mem_release(u64 handle) {
  record(VirtualMemory{.call = CudaCall::mem_release, .handle = handle});
  return call_driver<mem_release>(handle);
}

int mem_map(u64 address, Size bytes, Size offset, u64 handle, u64 flags) {
  return record_outcome(call_driver<mem_map>(address, bytes, offset, handle, flags),
                        {CudaCall::mem_map, handle, address, bytes});
}

int mem_unmap(u64 address, Size bytes) {
  return record_outcome(call_driver<mem_unmap>(address, bytes),
                        {CudaCall::mem_unmap, 0, address, bytes});
}

int mem_address_reserve(u64* address, Size bytes, Size alignment, u64 hint, u64 flags) {
  const int status = call_driver<mem_address_reserve>(address, bytes, alignment, hint, flags);
  return record_outcome(status,
                        {CudaCall::mem_address_reserve, 0, status == 0 ? *address : 0, bytes});
}

int mem_address_free(u64 address, Size bytes) {
  record(VirtualMemory{CudaCall::mem_address_free, 0, address, bytes});
  return call_driver<mem_address_free>(address, bytes);
}

template <auto Wrapper>
void wrap_if_named(const char* name, const char* wanted, void** function) {
  if (std::strcmp(name, wanted) != 0) return;
  // A second, different function of this name has another signature or driver; it is left alone.
  void* known = nullptr;
  if (g_driver_function<Wrapper>.compare_exchange_strong(known, *function) || known == *function) {
    *function = reinterpret_cast<void*>(Wrapper);
  }
}

template <class... Rest>
int get_entry_point(Hook hook, const char* name, void** function, Rest... rest) {
  const int status = call_next(hook, name, function, rest...);
  if (status != 0 || *function == nullptr || !is_traced()) return status;
  wrap_if_named<mem_create>(name, "cuMemCreate", function);
  wrap_if_named<mem_release>(name, "cuMemRelease", function);
  wrap_if_named<mem_map>(name, "cuMemMap", function);
  wrap_if_named<mem_unmap>(name, "cuMemUnmap", function);
  wrap_if_named<mem_address_reserve>(name, "cuMemAddressReserve", function);
  wrap_if_named<mem_address_free>(name, "cuMemAddressFree", function);
  return status;
}

}  // namespace

PINSCOPE_CUDA_HOOK(cudaGetDriverEntryPoint, get_entry_point,
                   (const char* name, void** function, u64 flags, int* result), name, function,
                   flags, result)
PINSCOPE_CUDA_HOOK(cudaGetDriverEntryPointByVersion, get_entry_point,
                   (const char* name, void** function, unsigned version, u64 flags, int* result),
                   name, function, version, flags, result)

}  // namespace pinscope::tracer
