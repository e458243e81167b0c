// The file that a run goes on from. It is in the safetensors format, so it holds no code and opens
// in Python.
#pragma once

#include "trainer/config/keys.h"
#include "trainer/data/plan.h"

namespace pinscope::trainer {

struct StoredArray {
  bool is_double = false;
  std::vector<std::int64_t> sizes;
  std::string bytes;
};

struct Checkpoint {
  Position position;
  Recipe recipe;
  std::vector<std::uint8_t> elements;
  std::map<std::string, StoredArray> arrays;
};

// Throws InputError.
Checkpoint read_checkpoint(const std::string& path);
void write_checkpoint(const Checkpoint& checkpoint, const std::string& path);

// Throws InputError if it is of another model, or lacks an element of the data. Returns a line for
// each other setting that has changed.
std::vector<std::string> check_fit(const Checkpoint& checkpoint, const Config& config,
                                   const Dataset& dataset);

}  // namespace pinscope::trainer
