// Between tensors and a checkpoint's arrays.
#pragma once

#include "trainer/model/weights.h"
#include "trainer/train/checkpoint.h"

namespace pinscope::trainer {

void store_tensors(const std::vector<NamedTensor>& tensors, Checkpoint& checkpoint);

// Overwrites each tensor with the array of its name. Throws InputError.
void restore_tensors(const std::vector<NamedTensor>& tensors, const Checkpoint& checkpoint);

}  // namespace pinscope::trainer
