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

// Of one stage, whose passes get smaller parts of the same data. What it collects stays as large.
void scale_passes(Scenario& scenario, double factor, Stage stage,
                  std::span<const LoaderId> loaders);
// Every pass runs beside the gradients of the one before it.
void hold_gradients(Scenario& scenario);
void accumulate(Scenario& scenario, std::uint32_t parts, std::span<const LoaderId> loaders);
// It was made in setup, and no model is given it as a whole: a buffer, a checkpoint or a data set.
inline bool is_stored_data(const Lifetime& block) {
  return block.context.phase == Phase::setup && block.saved_from == 0 &&
         (block.purpose == Purpose::unknown || block.purpose == Purpose::dataset);
}
void train_in_bfloat16(Scenario& scenario);

struct Dimension {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
};
void resize_dimension(Scenario& scenario, Dimension dimension);

enum class OptimizerKind : std::uint8_t { fused, eight_bit, stateless };
inline constexpr std::array<std::string_view, 3> kOptimizerNames = {"fused", "8bit", "sgd"};
void replace_optimizer(Scenario& scenario, OptimizerKind kind);

void chunk_loss(Scenario& scenario, std::uint64_t tokens);
void fuse_attention(Scenario& scenario);

// `path` is a keeper's, or this for the exception that is being handled.
inline constexpr std::string_view kExceptionKey = "exception";
void drop_kept(Scenario& scenario, const std::string& path);
// Whether each is larger than the one before, as when torch.cat collects results.
bool is_concatenation(std::span<ScenarioBlock* const> from_one_line);
// What torch.cat or torch.stack has made of all of them at once, and what was computed from that.
std::vector<ScenarioBlock*> joined_from(Scenario& scenario,
                                        std::span<ScenarioBlock* const> from_one_line);

void offload(Scenario& scenario, const std::string& modules);
void checkpoint(Scenario& scenario, const std::string& modules);
void view_gradients_in_buckets(Scenario& scenario);
void shard(Scenario& scenario, std::uint32_t ranks);

// After saves have been dropped or released earlier: frees what only they kept alive.
void free_unsaved(Scenario& scenario);

// A CUDA reduction takes a staging buffer and then its semaphores, and frees both at once. The
// buffer grows only until the kernel fills the GPU.
bool is_staging_buffer(const Scenario& scenario, std::size_t place);

}  // namespace pinscope::analyzer
