#pragma once

#include <ATen/core/Tensor.h>

#include "trainer/config/config.h"
#include "trainer/distributed/launch.h"

namespace pinscope::trainer {

// The ranks of a job: on NCCL with GPUs, and on Gloo without. With one rank it does nothing.
class Group {
 public:
  // Waits for a sum. On a GPU, it is the stream that waits. Throws Failure.
  using Pending = std::function<void()>;

  // Waits for the others. Throws InputError if a line of `fingerprint` differs from rank 0's.
  Group(const Launch& launch, c10::Device device, const DdpConfig& config,
        const std::string& fingerprint);
  ~Group();

  bool is_alone() const { return connections_ == nullptr; }
  std::string backend_name() const;

  // Over all ranks, in place.
  Pending start_sum(const at::Tensor& tensor);

  // Ends in good order. Without it, the others take this rank for dead.
  void leave();

 private:
  struct Connections;

  const Launch& launch_;
  std::unique_ptr<Connections> connections_;
};

}  // namespace pinscope::trainer
