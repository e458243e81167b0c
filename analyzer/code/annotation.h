#pragma once

#include "analyzer/code/code_table.h"
#include "format/stream_writer.h"
#include "format/trace_folder.h"

namespace pinscope::analyzer {

// Writes to the launcher's stream the symbols of the trace's native frames and the text of its
// source lines, while the files that they come from are at hand and unchanged.
void annotate(const format::Trace& trace, format::StreamFile& launcher_stream);

// From the files as they are now, the text of each line that has none, and the insertions.
void read_sources(CodeTable& code);

}  // namespace pinscope::analyzer
