#pragma once

namespace pinscope::trainer {

// From now on the first SIGINT or SIGTERM is only noted, so that the step can end and be saved.
void defer_stop_signals();

// That signal, or 0.
int stop_signal();

}  // namespace pinscope::trainer
