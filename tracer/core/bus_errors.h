#pragma once

namespace pinscope::tracer {

// From now on, a write to a trace file that has been truncated stops the recording, and not the
// job. Any other SIGBUS goes where the job wants it.
void catch_bus_errors();

}  // namespace pinscope::tracer
