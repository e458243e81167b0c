#pragma once

#include <functional>

#include "format/stream_index.h"

namespace pinscope::format {

// Rewrites the stream of a process that has ended: threads merged, chunks compressed and
// checksummed. The file is replaced only once the new one is whole. Throws TraceError.
void compact(const StreamIndex& stream, const std::function<void(double fraction)>& progress = {});

}  // namespace pinscope::format
