#pragma once

#include <string>

namespace pinscope::dryrun {

struct CallingOperator {
  std::string name;  // such as "nonzero"; empty if there is none
  // It copies a tensor that autograd is saving, so the values only go back to the device.
  bool is_offloading = false;
};

// The PyTorch operator that the job called to get here, from this thread's native stack.
CallingOperator calling_operator();

}  // namespace pinscope::dryrun
