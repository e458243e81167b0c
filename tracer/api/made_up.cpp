// Lets a stand-in for the GPU say what it made up. Only the tracer knows the job's line.

#include "tracer/api/annotations.h"
#include "tracer/core/definitions.h"
#include "tracer/stacks/current_stack.h"

namespace pinscope::tracer {

PINSCOPE_EXPORTED void pinscope_made_up(int invention, const char* subject, const char* value,
                                        u64 address, u64 bytes) {
  if (Recording recording{}) {
    recording.write(format::MadeUp{static_cast<format::Invention>(invention),
                                   name_id(recording, subject), name_id(recording, value), address,
                                   bytes, current_stack(recording)});
  }
}

}  // namespace pinscope::tracer
