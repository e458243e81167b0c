// Which structures each step and each validation takes. Every rank works out the same plan alone.
#pragma once

#include <deque>

#include "trainer/data/dataset.h"

namespace pinscope::trainer {

using Indices = std::vector<std::int64_t>;

struct Split {
  Indices training, validation;
};
Split split_of(const Dataset& dataset, const Config& config);

// Cuts an order into batches, by count or by atoms. A structure over the budget is a batch alone.
std::vector<Indices> batches_of(const Indices& order, const Dataset& dataset,
                                const DataConfig& config);

// One rank's whole structures, so that the ranks have about as many atoms each. It can be empty.
Indices share_of(Indices batch, const Dataset& dataset, int rank, int ranks);

// How far training has come.
struct Position {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  std::int64_t batch = 0;  // taken so far in this epoch
};

struct Work {
  Indices structures;  // this rank's
  LabelCounts labels;  // over all ranks
  std::int64_t atoms;  // over all ranks
  Position position;   // after it
  bool ends_step;      // false while some of the step's validation is to come
};

class Plan {
 public:
  Plan(const Dataset& dataset, const Config& config, Position start, int rank, int ranks);

  // Nothing after the last step.
  std::optional<Work> next();

 private:
  void plan_step();
  void add(const Indices& batch);

  const Dataset& dataset_;
  const Config& config_;
  Position position_;
  int rank_, ranks_;
  Split split_;
  std::vector<Indices> epoch_;
  std::deque<Work> ready_;
};

}  // namespace pinscope::trainer
