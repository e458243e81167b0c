// What a run settles before it makes a model: its data, its device and where it begins.
#pragma once

#include <c10/core/Device.h>

#include "trainer/distributed/launch.h"
#include "trainer/model/statistics.h"
#include "trainer/train/checkpoint.h"

namespace pinscope::trainer {

struct Start {
  // Says what it found, on rank 0. Throws InputError.
  Start(const Config& config, const Launch& launch);

  Position position() const { return checkpoint ? checkpoint->position : Position{}; }
  // Ranks that differ in it would wait for each other for ever, or average unlike gradients.
  std::string fingerprint(const Config& config) const;

  Dataset dataset;
  c10::Device device = c10::kCPU;
  bool has_values = true;  // false in a dry run, whose kernels compute nothing
  std::optional<Checkpoint> checkpoint;
  std::vector<std::uint8_t> elements;
  Statistics statistics;
};

// For a model that a checkpoint is about to overwrite.
Statistics blank_statistics(std::size_t species);

}  // namespace pinscope::trainer
