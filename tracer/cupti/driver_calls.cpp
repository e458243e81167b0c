// Contexts, and the driver's allocations for libraries that have a runtime of their own. These
// callbacks run in the calling thread, and must not call CUDA.

#include <cupti.h>

#include "tracer/core/definitions.h"
#include "tracer/core/symbols.h"
#include "tracer/cupti/library.h"
#include "tracer/cupti/session.h"
#include "tracer/hooks/blocks.h"
#include "tracer/hooks/cuda_devices.h"
#include "tracer/hooks/nccl.h"
#include "tracer/stacks/current_stack.h"
#include "tracer/stacks/native_stack.h"

namespace pinscope::tracer {
namespace {

using format::DriverCall;
using format::DriverMemory;

std::optional<u32> device_of(CUcontext context) {
  u32 device = 0;
  if (context == nullptr || g_cupti.cuptiGetDeviceId(context, &device) != CUPTI_SUCCESS) return {};
  return device;
}

template <class Parameters>
const Parameters& parameters_of(const CUpti_CallbackData& call) {
  return *static_cast<const Parameters*>(call.functionParams);
}

// Memory of an unknown device is left to the remainder, as it must not pass for the host's.
std::optional<DriverMemory> on_device(const CUpti_CallbackData& call, u64 address, u64 bytes) {
  const std::optional<u32> device = device_of(call.context);
  if (!device) return {};
  return DriverMemory{
      .call = DriverCall::alloc, .address = address, .bytes = bytes, .device = device};
}

template <class Parameters>
std::optional<DriverMemory> device_alloc(const CUpti_CallbackData& call) {
  return on_device(call, *parameters_of<Parameters>(call).dptr,
                   parameters_of<Parameters>(call).bytesize);
}

std::optional<DriverMemory> pitched_alloc(const CUpti_CallbackData& call) {
  const auto& rows = parameters_of<cuMemAllocPitch_v2_params>(call);
  return on_device(call, *rows.dptr, *rows.pPitch * rows.Height);
}

template <class Parameters>
std::optional<DriverMemory> host_alloc(const CUpti_CallbackData& call) {
  const auto& request = parameters_of<Parameters>(call);
  return {
      {.call = DriverCall::alloc, .address = address_of(*request.pp), .bytes = request.bytesize}};
}

std::optional<DriverMemory> host_register(const CUpti_CallbackData& call) {
  const auto& range = parameters_of<cuMemHostRegister_v2_params>(call);
  return {{.call = DriverCall::alloc, .address = address_of(range.p), .bytes = range.bytesize}};
}

// Each of these calls has the address first.
std::optional<DriverMemory> any_free(const CUpti_CallbackData& call) {
  return {{.call = DriverCall::free, .address = field_at<u64>(call.functionParams, 0)}};
}

std::optional<DriverMemory> create(const CUpti_CallbackData& call) {
  const auto& request = parameters_of<cuMemCreate_params>(call);
  DriverMemory event = {
      .call = DriverCall::create, .handle = *request.handle, .bytes = request.size};
  if (request.prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
    event.device = request.prop->location.id;
  return event;
}

std::optional<DriverMemory> release(const CUpti_CallbackData& call) {
  return {{.call = DriverCall::release, .handle = parameters_of<cuMemRelease_params>(call).handle}};
}

std::optional<DriverMemory> map(const CUpti_CallbackData& call) {
  const auto& range = parameters_of<cuMemMap_params>(call);
  return {{DriverCall::map, range.ptr, range.handle, range.size}};
}

std::optional<DriverMemory> unmap(const CUpti_CallbackData& call) {
  const auto& range = parameters_of<cuMemUnmap_params>(call);
  return {{DriverCall::unmap, range.ptr, 0, range.size}};
}

struct Watched {
  CUpti_CallbackId id;
  // An end is recorded before it happens, as another thread may then get the same address.
  CUpti_ApiCallbackSite site;
  std::optional<DriverMemory> (*read)(const CUpti_CallbackData&);
};

#define PINSCOPE_WATCH(name, site, read) \
  Watched { CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_API_##site, read }
#define PINSCOPE_WATCH_ALLOC(name) PINSCOPE_WATCH(name, EXIT, device_alloc<name##_params>)
constexpr std::array kWatched = {
    PINSCOPE_WATCH_ALLOC(cuMemAlloc_v2),
    PINSCOPE_WATCH_ALLOC(cuMemAllocAsync),
    PINSCOPE_WATCH_ALLOC(cuMemAllocFromPoolAsync),
    PINSCOPE_WATCH(cuMemAllocAsync_ptsz, EXIT, device_alloc<cuMemAllocAsync_params>),
    PINSCOPE_WATCH(cuMemAllocFromPoolAsync_ptsz, EXIT,
                   device_alloc<cuMemAllocFromPoolAsync_params>),
    PINSCOPE_WATCH(cuMemAllocPitch_v2, EXIT, pitched_alloc),
    PINSCOPE_WATCH(cuMemHostAlloc, EXIT, host_alloc<cuMemHostAlloc_params>),
    PINSCOPE_WATCH(cuMemAllocHost_v2, EXIT, host_alloc<cuMemAllocHost_v2_params>),
    PINSCOPE_WATCH(cuMemHostRegister_v2, EXIT, host_register),
    PINSCOPE_WATCH(cuMemCreate, EXIT, create),
    PINSCOPE_WATCH(cuMemMap, EXIT, map),
    PINSCOPE_WATCH(cuMemFree_v2, ENTER, any_free),
    PINSCOPE_WATCH(cuMemFreeAsync, ENTER, any_free),
    PINSCOPE_WATCH(cuMemFreeAsync_ptsz, ENTER, any_free),
    PINSCOPE_WATCH(cuMemFreeHost, ENTER, any_free),
    PINSCOPE_WATCH(cuMemHostUnregister, ENTER, any_free),
    PINSCOPE_WATCH(cuMemRelease, ENTER, release),
    PINSCOPE_WATCH(cuMemUnmap, ENTER, unmap),
};

const char* file_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

bool is_a_caller_of_cuda(const char* path) {
  const format::Text name = file_name(path);
  return !name.starts_with("libcuda.") && !name.starts_with("libcudart") &&
         !name.starts_with("libcupti");
}

void record_memory(DriverMemory event) {
  Recording recording;
  if (!recording) return;
  if (event.call == DriverCall::alloc || event.call == DriverCall::create) {
    const char* path = innermost_file(is_a_caller_of_cuda);
    const format::Text library = path != nullptr ? file_name(path) : "";
    // Some versions get their expandable segments by dlsym, and the allocator's total has those.
    if (library.starts_with("libc10_cuda")) return;
    if (event.device) describe_gpu_later(*event.device);
    event.library = name_id(recording, library);
    event.communicator = communicator_being_called();
    event.stack = current_stack(recording);
  }
  recording.write(event);
}

void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (t_call_is_recorded || call.functionParams == nullptr) return;
  for (const Watched& watched : kWatched) {
    if (watched.id != id || watched.site != call.callbackSite) continue;
    const auto* status = static_cast<const CUresult*>(call.functionReturnValue);
    if (watched.site == CUPTI_API_EXIT && (status == nullptr || *status != CUDA_SUCCESS)) return;
    if (const std::optional<DriverMemory> event = watched.read(call)) record_memory(*event);
  }
}

void on_context(bool begins, const CUpti_ResourceData& resource) {
  const std::optional<u32> device = device_of(resource.context);
  Recording recording;
  if (!device || !recording) return;
  describe_gpu_later(*device);
  const u32 stack = begins ? current_stack(recording) : 0;
  recording.write(format::GpuContext{*device, begins, stack});
}

}  // namespace

CUptiResult enable_driver_callbacks(CUpti_SubscriberHandle subscriber) {
  CUptiResult result = CUPTI_SUCCESS;
  const auto enable = [&](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (result == CUPTI_SUCCESS) result = g_cupti.cuptiEnableCallback(1, subscriber, domain, id);
  };
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  for (const Watched& watched : kWatched) enable(CUPTI_CB_DOMAIN_DRIVER_API, watched.id);
  return result;
}

void on_driver_event(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void* data) {
  if (data == nullptr) return;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    on_driver_call(id, *static_cast<const CUpti_CallbackData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE &&
             (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED ||
              id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)) {
    on_context(id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
               *static_cast<const CUpti_ResourceData*>(data));
  }
}

}  // namespace pinscope::tracer
