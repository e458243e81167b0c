// Which device each thread is on, and which devices this process has started to use.
#pragma once

namespace pinscope::dryrun {

int current_device();
// Whether this thread has made a device's context current, which the driver API can ask.
bool has_current_context();

void set_current_device(int device);
void clear_current_context();

// The current device, for a call that needs its context. The runtime creates that on first use.
int use_current_device();

void create_context(int device);
bool has_context(int device);

// It is called for each new context, in the thread that makes it.
void observe_contexts(void (*observer)(int device));

}  // namespace pinscope::dryrun
