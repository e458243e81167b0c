// The most that fits in a given size.
#pragma once

#include "analyzer/whatif/predictor.h"

namespace pinscope::analyzer {

struct Fit {
  Bytes limit = 0;
  // One of these is the answer. It is 0 where not even the least fits.
  std::optional<std::uint64_t> ranks_per_host;
  std::optional<std::uint64_t> batch_size;
  std::optional<double> batch_factor;  // where the trace does not have the batch size
  Prediction prediction;               // with the answer, or with the least
};

// Both are with the change made, and throw Refusal.
Fit fit_ranks(const Predictor& predictor, Change change, Bytes host_bytes);
Fit fit_batch(const Predictor& predictor, Change change, Bytes device_bytes);

}  // namespace pinscope::analyzer
