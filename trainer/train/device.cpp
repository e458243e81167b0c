#include "trainer/train/device.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <dlfcn.h>
#include <pinscope.h>

#include <cstdlib>

#include "trainer/base/error.h"

namespace pinscope::trainer {
namespace {

int count_gpus() {
  const bool has_cuda = c10::impl::hasDeviceGuardImpl(c10::kCUDA);
  return has_cuda ? c10::impl::getDeviceGuardImpl(c10::kCUDA)->deviceCount() : 0;
}

std::string why_there_is_no_gpu() {
  if (!c10::impl::hasDeviceGuardImpl(c10::kCUDA)) return "this LibTorch has no CUDA";
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    return fmt::format("CUDA finds no GPU with CUDA_VISIBLE_DEVICES='{}'", visible);
  }
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) return "there is no NVIDIA driver";
  return "the driver has no GPU that this LibTorch's CUDA can use";
}

}  // namespace

DeviceChoice choose_device(const std::string& wanted, const Launch& launch) {
  if (wanted == "cpu") return {c10::kCPU, "device: cpu, because device=cpu"};
  const int gpus = count_gpus();
  if (gpus == 0 && wanted == "cuda") throw InputError("device=cuda, but {}", why_there_is_no_gpu());
  if (gpus == 0) return {c10::kCPU, fmt::format("device: cpu, because {}", why_there_is_no_gpu())};

  const int index = gpus == 1 && launch.may_bind_gpus ? 0 : launch.local_rank;
  if (index >= gpus) {
    throw InputError(
        "local rank {} needs a GPU of its own, but this host shows {}; start fewer "
        "ranks, or set device=cpu",
        launch.local_rank, gpus);
  }
  const std::string reason = wanted == "cuda"
                                 ? "device=cuda"
                                 : fmt::format("CUDA finds {} GPU{}", gpus, gpus == 1 ? "" : "s");
  return {c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(index)),
          fmt::format("device: cuda:{}, because {}{}", index, reason,
                      pinscope_is_dry_run() != 0 ? " (a dry run: no value is computed)" : "")};
}

}  // namespace pinscope::trainer
