// Each makes a scenario what the job would have been with one change, and says what it assumes.
// They throw Refusal.
#pragma once

#include <span>

#include "analyzer/whatif/scenario.h"

namespace pinscope::analyzer {

struct LoaderSettings {
  std::optional<std::uint32_t> num_workers;
  std::optional<std::uint32_t> prefetch_factor;
  std::optional<bool> pin_memory;
};
void reconfigure_loader(Scenario& scenario, LoaderId loader, const LoaderSettings& settings);

// The batches of other loaders stay as they are.
void scale_batch(Scenario& scenario, double factor, std::span<const LoaderId> loaders);

void offload(Scenario& scenario, const std::string& modules);
void checkpoint(Scenario& scenario, const std::string& modules);
void view_gradients_in_buckets(Scenario& scenario);
void shard(Scenario& scenario, std::uint32_t ranks);

// After saves have been dropped or released earlier: frees what only they kept alive.
void free_unsaved(Scenario& scenario);

}  // namespace pinscope::analyzer
