#include "trainer/train/stored_tensors.h"

#include <ATen/ops/empty.h>

#include "trainer/base/error.h"

namespace pinscope::trainer {

void store_tensors(const std::vector<NamedTensor>& tensors, Checkpoint& checkpoint) {
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor host = tensor.detach().cpu().contiguous();
    checkpoint.arrays[name] = {host.scalar_type() == at::kDouble,
                               host.sizes().vec(),
                               {static_cast<const char*>(host.const_data_ptr()), host.nbytes()}};
  }
}

void restore_tensors(const std::vector<NamedTensor>& tensors, const Checkpoint& checkpoint) {
  for (const auto& [name, tensor] : tensors) {
    const auto found = checkpoint.arrays.find(name);
    if (found == checkpoint.arrays.end() || tensor.sizes() != found->second.sizes) {
      throw InputError("the checkpoint has no {} of this model's size", name);
    }
    const StoredArray& array = found->second;
    const at::Tensor host = at::empty(array.sizes, array.is_double ? at::kDouble : at::kFloat);
    array.bytes.copy(static_cast<char*>(host.data_ptr()), host.nbytes());
    tensor.detach().copy_(host);
  }
}

}  // namespace pinscope::trainer
