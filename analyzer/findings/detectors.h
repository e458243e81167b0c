// One function for each finding, in a file of its name. Each gives its worst instance, if any.
#pragma once

#include "analyzer/findings/case.h"

namespace pinscope::analyzer {

using Detector = std::optional<Finding>(const Case&);

Detector find_device_oom, find_host_limit, find_shm_limit, find_fd_limit;
Detector find_gpu_unused, find_loader_starved, find_worker_restart;
Detector find_graph_retained, find_graph_without_backward, find_reference_cycle,
    find_batches_retained, find_steady_growth;
Detector find_pinned_rounding, find_prefetch_memory, find_pinned_cache_idle,
    find_pinning_ineffective, find_worker_copy_on_write;
Detector find_fragmentation, find_saved_tensors_dominate, find_optimizer_peak, find_ddp_bucket_copy,
    find_replicated_state;
Detector find_foreign_device, find_rank_imbalance, find_data_parallel;

// Fixes that several findings offer.
std::optional<Fix> shallower_queues(const Case& evidence, LoaderId loader);
std::optional<Fix> fewer_workers(const Case& evidence, LoaderId loader);
std::optional<Fix> smaller_batch(const Case& evidence);

}  // namespace pinscope::analyzer
