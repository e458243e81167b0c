#include "trainer/model/batch.h"

#include <c10/util/accumulate.h>

#include <algorithm>

namespace pinscope::trainer {

Batch::Batch(at::Tensor host_bytes, c10::Device device, std::int64_t chunks) {
  const auto* host = static_cast<const std::byte*>(host_bytes.const_data_ptr());
  const BatchShape shape = *reinterpret_cast<const BatchShape*>(host);
  const BatchLayout layout(shape);

  // Shapes come from the host's copy, so nothing waits for the device, and a dry run is exact.
  const std::span first_rows(reinterpret_cast<const std::int32_t*>(host + layout.first_rows),
                             shape.atoms + 1);
  chunks = std::min(chunks, shape.atoms);
  for (std::int64_t n = 0; n <= chunks; ++n) {
    const auto row = std::ranges::lower_bound(first_rows, shape.rows * n / chunks);
    if (cuts.empty() || cuts.back().row != *row) cuts.push_back({row - first_rows.begin(), *row});
  }

  const at::Tensor bytes =
      std::exchange(host_bytes, {}).to(device, at::kByte, /*non_blocking=*/true);
  const auto array = [&](std::size_t begin, at::ScalarType type, at::IntArrayRef sizes) {
    const auto size =
        c10::multiply_integers(sizes) * static_cast<std::int64_t>(c10::elementSize(type));
    return bytes.narrow(0, static_cast<std::int64_t>(begin), size).view(type).view(sizes);
  };
  offsets = array(layout.offsets, shape.is_double ? at::kDouble : at::kFloat,
                  {shape.rows, shape.width, 3});
  neighbours = array(layout.neighbours, at::kInt, {shape.rows, shape.width});
  centres = array(layout.centres, at::kInt, {shape.rows});
  species = array(layout.species, at::kInt, {shape.atoms});
  graphs = array(layout.graphs, at::kInt, {shape.atoms});
  forces = array(layout.forces, at::kDouble, {shape.atoms, 3});
  stresses = array(layout.stresses, at::kDouble, {shape.graphs, 3, 3});
  facts = array(layout.facts, at::kDouble, {shape.graphs, kFacts});
}

Chunk Batch::chunk(std::size_t index) const {
  const Cut begin = cuts[index];
  const Cut end = cuts[index + 1];
  const at::Tensor others = neighbours.slice(0, begin.row, end.row);
  return {offsets.slice(0, begin.row, end.row),
          species.index_select(0, others.flatten()).view_as(others),
          centres.slice(0, begin.row, end.row).sub(begin.atom),
          species.slice(0, begin.atom, end.atom)};
}

}  // namespace pinscope::trainer
