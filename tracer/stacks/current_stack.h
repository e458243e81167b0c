// The stack that an event is recorded with.
#pragma once

#include "tracer/stacks/python_frames.h"

namespace pinscope::tracer {

// 0 if there is none. Inside a backward pass, that means the running node's own stack.
u32 current_stack(Recording& recording);

// While this lives, the Python frames that started a backward pass are not walked again: they say
// nothing of the node that is running, and a GPU's autograd thread does not have them either.
class InBackwardPass {
 public:
  explicit InBackwardPass(PythonFrame caller);
  ~InBackwardPass();
  InBackwardPass(const InBackwardPass&) = delete;
  InBackwardPass& operator=(const InBackwardPass&) = delete;

 private:
  PythonFrame outer_caller_;
};

}  // namespace pinscope::tracer
