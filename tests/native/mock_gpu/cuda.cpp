// One GPU. What the process holds on it goes to the file $MOCK_GPU_USE, for the mock NVML.

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "driver.h"

namespace mock {

Driver& driver() {
  static auto* const state = new Driver;
  return *state;
}

std::uint64_t timestamp() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count() +
         1'700'000'000'000'000'000;
}

namespace {

int g_context = 0;
CUdeviceptr g_next_address = 1ULL << 44;
std::map<CUdeviceptr, std::size_t> g_held;

CUcontext context() { return reinterpret_cast<CUcontext>(&g_context); }

void publish() {
  std::size_t bytes = kContextBytes;
  for (const auto& [address, size] : g_held) bytes += size;
  const std::string path = std::getenv("MOCK_GPU_USE");
  std::FILE* file = std::fopen((path + ".new").c_str(), "w");
  std::fprintf(file, "%d %zu\n", getpid(), bytes);
  std::fclose(file);
  std::rename((path + ".new").c_str(), path.c_str());
}

void tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (driver().subscriber != nullptr && driver().callbacks.contains({domain, id}))
    driver().subscriber(nullptr, domain, id, data);
}

template <class Parameters, class Work>
CUresult traced(CUpti_CallbackId id, const Parameters& parameters, const Work& work) {
  driver().is_started = true;
  if (g_context++ == 0) {
    const CUpti_ResourceData resource = {.context = context()};
    tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &resource);
  }
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData call = {.callbackSite = CUPTI_API_ENTER,
                             .functionParams = &parameters,
                             .functionReturnValue = &result,
                             .context = context()};
  tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
  work(result);
  publish();
  call.callbackSite = CUPTI_API_EXIT;
  tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
  return result;
}

CUdeviceptr hold(std::size_t bytes, CUresult& result) {
  if (bytes >= 1ULL << 40) {
    result = CUDA_ERROR_OUT_OF_MEMORY;
    return 0;
  }
  g_held[g_next_address += 1ULL << 40] = bytes;
  return g_next_address;
}

}  // namespace
}  // namespace mock

using namespace mock;

#define TRACED(name, work, ...)                                             \
  return traced(CUPTI_DRIVER_TRACE_CBID_##name, name##_params{__VA_ARGS__}, \
                [&]([[maybe_unused]] CUresult& result) { work; })

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  TRACED(cuMemAlloc_v2, *address = hold(bytes, result), address, bytes);
}

CUresult cuMemFree(CUdeviceptr address) { TRACED(cuMemFree_v2, g_held.erase(address), address); }

CUresult cuMemHostAlloc(void** data, size_t bytes, unsigned flags) {
  TRACED(cuMemHostAlloc, *data = std::malloc(bytes), data, bytes, flags);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  TRACED(cuMemCreate, *handle = hold(bytes, result), handle, bytes, properties, flags);
}

// A handle is also the address that it has to be mapped at.
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  TRACED(cuMemMap, (void)0, address, bytes, offset, handle, flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  TRACED(cuMemRelease, (void)0, handle);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  TRACED(cuMemUnmap, g_held.erase(address), address, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
