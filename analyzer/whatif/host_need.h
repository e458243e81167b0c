#pragma once

#include "analyzer/whatif/predictor.h"

namespace pinscope::analyzer {

// `host_tensors` is from a simulation. `extra_workers` are over all hosts.
HostNeed host_need(const Job& job, const std::vector<Bytes>& host_tensors,
                   std::int64_t extra_workers);

}  // namespace pinscope::analyzer
