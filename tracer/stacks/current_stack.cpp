#include "tracer/stacks/current_stack.h"

#include <cstdlib>

#include "tracer/stacks/model_calls.h"
#include "tracer/stacks/native_stack.h"
#include "tracer/stacks/python_stack.h"

namespace pinscope::tracer {
namespace {

PINSCOPE_THREAD_LOCAL PythonFrame t_backward_caller;
Once g_reported_full;

bool wants_native_stacks() {
  static constinit std::atomic<int> wanted = -1;
  if (wanted.load(std::memory_order_relaxed) < 0) {
    const char* setting = std::getenv("PINSCOPE_NATIVE_STACKS");
    wanted = (setting != nullptr ? setting[0] == '1' : !is_python_process()) ? 1 : 0;
  }
  return wanted.load(std::memory_order_relaxed) == 1;
}

}  // namespace

u32 current_stack(Recording& recording) {
  u32 id = 0;
  const PythonFrame innermost = innermost_python_frame(recording);
  if (innermost && innermost != t_backward_caller) {
    const PythonStack stack = intern_python_stack(recording, innermost);
    if (stack.outermost_module_call && !t_backward_caller) notice_model_call(recording, stack);
    id = stack.id;
    if (id == 0 && g_reported_full.first_time()) {
      recording.write_blind("python_stacks", "the job has more distinct stacks than are kept");
    }
  }
  return wants_native_stacks() ? intern_native_stack(recording, id) : id;
}

InBackwardPass::InBackwardPass(PythonFrame caller) : outer_caller_(t_backward_caller) {
  t_backward_caller = caller;
}

InBackwardPass::~InBackwardPass() { t_backward_caller = outer_caller_; }

}  // namespace pinscope::tracer
