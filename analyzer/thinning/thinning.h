// Makes a trace smaller by leaving out what began and ended between its windows. What is left is an
// ordinary trace, with the same peaks and, inside the windows, the same live set.
#pragma once

#include "format/trace_folder.h"

namespace pinscope::analyzer {

// Of one launcher's streams, about `share` of the events stay. A stream that is not compacted is
// taken to be running. Throws format::TraceError.
void thin_trace(const format::Trace& trace, double share);

}  // namespace pinscope::analyzer
