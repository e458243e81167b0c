#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "trainer/distributed/backends.h"

namespace pinscope::trainer {

c10::intrusive_ptr<c10d::Backend> make_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                            const Launch& launch,
                                            std::chrono::milliseconds timeout) {
  return c10::make_intrusive<c10d::ProcessGroupGloo>(
      store, launch.rank, launch.ranks, c10d::ProcessGroupGloo::Options::create_default(timeout));
}

}  // namespace pinscope::trainer
