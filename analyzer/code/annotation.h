#pragma once

#include "format/stream_writer.h"
#include "format/trace_folder.h"

namespace pinscope::analyzer {

// Writes to the launcher's stream the symbols of the trace's native frames and the text of its
// source lines, while the files that they come from are at hand and unchanged.
void annotate(const format::Trace& trace, format::StreamFile& launcher_stream);

}  // namespace pinscope::analyzer
