#pragma once

#include <ATen/core/Tensor.h>

namespace pinscope::trainer {

// While one lives, what autograd saves is copied to host memory, and comes back when a node needs
// it. Tensors that share bytes share one copy.
class Offloading {
 public:
  // `resident` tensors stay on the device anyway, so they are not copied.
  Offloading(bool pinned, const std::vector<at::Tensor>& resident);
  Offloading(const Offloading&) = delete;
  Offloading& operator=(const Offloading&) = delete;
  ~Offloading();
};

}  // namespace pinscope::trainer
