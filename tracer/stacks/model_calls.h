// Notices each call of a model, and lets the Python bootstrap look at it.
//
// Module hooks would break torch.compile. Instead, a stack walk that finds a new outermost module
// call asks the interpreter for a pending call, which runs as a signal handler would: on the main
// thread, with the GIL, right after the current operator.
#pragma once

#include "tracer/stacks/python_stack.h"

namespace pinscope::tracer {

void notice_model_call(Recording& recording, const PythonStack& stack);

// Needs the GIL. `observer(model, args, kwargs, owners)` gets the first argument of every frame,
// outermost first, as `owners` when a module without a name was met, and None otherwise.
// `set_eval_frame` is Dynamo's: it is switched off so that it does not compile the observer.
bool observe_model_calls(void* observer, void* set_eval_frame);

}  // namespace pinscope::tracer
