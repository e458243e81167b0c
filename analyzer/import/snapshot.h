// PyTorch's own memory snapshots, from torch.cuda.memory._dump_snapshot().
#pragma once

#include <filesystem>

#include "analyzer/replay/job.h"

namespace pinscope::analyzer {

bool looks_like_a_pickle(const std::filesystem::path& path);

// Throws format::TraceError.
Job import_snapshot(const std::filesystem::path& path, Witness* witness = nullptr);

}  // namespace pinscope::analyzer
