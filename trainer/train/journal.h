// What a run shows as it goes: a line of JSON for each step, and its progress on the terminal.
#pragma once

#include <chrono>

#include "trainer/base/files.h"
#include "trainer/train/metrics.h"

namespace pinscope::trainer {

struct StepRecord {
  std::int64_t step = 0, epoch = 0, atoms = 0;
  double learning_rate = 0;
  double gradient_norm = 0;
  Metrics training;
  std::optional<Metrics> validation;
};

class Journal {
 public:
  // A log keeps its lines up to `steps_taken`, so that it reads like that of one unbroken run.
  // Without `has_values`, as in a dry run, it shows no losses and overwrites no log.
  Journal(const TrainConfig& config, std::int64_t steps_taken, bool has_values);
  ~Journal() { end_progress_line(); }

  void add(const StepRecord& record);
  void end_progress_line();

 private:
  using Clock = std::chrono::steady_clock;

  std::string progress_of(const StepRecord& record) const;

  const TrainConfig& config_;
  std::int64_t first_step_;
  bool has_values_;
  bool is_on_terminal_;
  bool has_progress_line_ = false;
  Descriptor log_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point last_shown_;
};

}  // namespace pinscope::trainer
