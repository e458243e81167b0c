#pragma once

#include <functional>

#include "analyzer/replay/job.h"
#include "format/trace_folder.h"

namespace pinscope::analyzer {

using Progress = std::function<void(double fraction)>;

// Plays every event of the trace through the ledger. Throws format::TraceError at damage.
Job replay(const format::Trace& trace, const Progress& progress = {}, Keep keep = Keep::windows);

}  // namespace pinscope::analyzer
