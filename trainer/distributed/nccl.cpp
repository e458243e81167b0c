#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "trainer/base/error.h"
#include "trainer/distributed/backends.h"

namespace pinscope::trainer {

#ifdef USE_C10D_NCCL
c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                            const Launch& launch,
                                            std::chrono::milliseconds timeout) {
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, launch.rank, launch.ranks, options);
}
#else
c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& /*store*/,
                                            const Launch& /*launch*/,
                                            std::chrono::milliseconds /*timeout*/) {
  throw InputError("this pinscope-train was built on a LibTorch without NCCL");
}
#endif

}  // namespace pinscope::trainer
