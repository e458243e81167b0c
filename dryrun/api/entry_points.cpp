// Finds driver functions by name, as PyTorch does for everything behind expandable segments.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <string>
#include <string_view>

#include "dryrun/api/refusal.h"
#include "dryrun/api/status.h"

using namespace pinscope::dryrun;

namespace {

// Through this library's own handle, so that no other preloaded library's function is found.
void* find_export(const std::string& name) {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&new_handle), &info);
  void* self = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  void* function = dlsym(self, name.c_str());
  dlclose(self);
  return function;
}

// Of the supported calls, only these have a _v2 that some callers are too old for.
int first_version_with_v2(std::string_view name) {
  if (name == "cuCtxGetDevice" || name == "cuCtxSynchronize") return 13000;
  return name == "cuGetProcAddress" ? 12000 : 0;
}

// Both APIs report 0 for a symbol that is found and 1 for one that is not.
template <typename Status, typename Query>
Status look_up(const char* name, void** function, int version, Query* query) {
  if (name == nullptr || function == nullptr) return static_cast<Status>(cudaErrorInvalidValue);
  *function = nullptr;
  if (version >= first_version_with_v2(name)) *function = find_export(std::string(name) + "_v2");
  if (*function == nullptr) *function = find_export(name);
  return answer<Status>(query, *function == nullptr ? 1 : 0);
}

}  // namespace

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long,
                                    cudaDriverEntryPointQueryResult* query) {
  return look_up<cudaError_t>(name, function, 12000, query);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* query) {
  return look_up<cudaError_t>(name, function, static_cast<int>(version), query);
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t,
                          CUdriverProcAddressQueryResult* query) {
  return look_up<CUresult>(name, function, version, query);
}

// The driver's undocumented tables. NVIDIA's compilers look for a cache in them and do without;
// anyone else is a private copy of the CUDA runtime, which cannot.
CUresult cuGetExportTable(const void** table, const CUuuid*) {
  answer(table, nullptr);
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  std::string library = caller.dli_fname == nullptr ? "" : caller.dli_fname;
  library.erase(0, library.rfind('/') + 1);
  if (library.starts_with("libnvrtc") || library.starts_with("libnvJitLink")) {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  const std::string call = "cuGetExportTable (called by " + library + ")";
  return static_cast<CUresult>(refuse(call.c_str(), CUDA_ERROR_NOT_SUPPORTED));
}
