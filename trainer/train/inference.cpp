#include "trainer/train/inference.h"

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <pinscope.h>

#include <numeric>

#include "trainer/base/error.h"
#include "trainer/base/files.h"
#include "trainer/base/text.h"
#include "trainer/data/xyz_frame.h"
#include "trainer/model/prediction.h"
#include "trainer/train/device.h"
#include "trainer/train/offload.h"
#include "trainer/train/start.h"
#include "trainer/train/stored_tensors.h"

namespace pinscope::trainer {
namespace {

std::vector<double> values_in(const at::Tensor& host) {
  return {host.const_data_ptr<double>(), host.const_data_ptr<double>() + host.numel()};
}

Prediction predict_on_host(const Potential& potential, Collator& collator,
                           const Indices& structures, std::int64_t chunks) {
  at::Tensor bytes;
  collator.collate(structures, [&](std::size_t size) {
    bytes = at::empty({static_cast<std::int64_t>(size)}, at::kByte);
    return static_cast<std::byte*>(bytes.data_ptr());
  });
  const Batch batch(std::move(bytes), potential.weights().options().device(), chunks);
  const auto [energies, forces, stresses] =
      prediction_of(batch, respond_in_chunks(potential, batch, true));
  return {energies.cpu(), forces.cpu().contiguous(), stresses.cpu().contiguous()};
}

}  // namespace

void write_predictions(const Config& config, const std::string& path) {
  if (config.train.checkpoint.empty())
    throw InputError("--predict needs a model: set train.checkpoint");
  const Checkpoint checkpoint = read_checkpoint(config.train.checkpoint);
  const Dataset dataset(config.data);
  check_fit(checkpoint, config, dataset);
  const auto [device, explanation] = choose_device(config.device, Launch{});
  if (device.is_cuda() && pinscope_is_dry_run() != 0) {
    throw InputError("a dry run computes nothing, so --predict needs device=cpu in one");
  }
  say(explanation);
  const c10::DeviceGuard on_that_gpu(device);
  const Potential potential(config.model, blank_statistics(checkpoint.elements.size()), 0, device);
  restore_tensors(potential.weights().parameters(), checkpoint);
  restore_tensors(potential.weights().statistics(), checkpoint);
  std::optional<Offloading> offloading;
  if (config.memory.offload)
    offloading.emplace(config.memory.offload_pinned, potential.weights().all());

  AtomicFile file(path);
  Dataset::Reader reader(dataset);
  Collator collator(dataset, config.model, checkpoint.elements);
  Indices order(dataset.size());
  std::iota(order.begin(), order.end(), 0);
  for (const Indices& batch : batches_of(order, dataset, config.data)) {
    const Prediction prediction = predict_on_host(potential, collator, batch, config.memory.chunks);
    std::int64_t first_atom = 0;
    for (std::int64_t graph = 0; graph < std::ssize(batch); ++graph) {
      Structure structure = reader.structure(batch[graph]);
      structure.energy = prediction.energies[graph].item<double>();
      structure.forces =
          vectors_of(values_in(prediction.forces.narrow(0, first_atom, structure.atoms())));
      if (structure.can_have_stress())
        structure.stress = matrix_of(values_in(prediction.stresses[graph]));
      first_atom += structure.atoms();
      file.write(format_xyz_frame(structure));
    }
  }
  file.commit();
}

}  // namespace pinscope::trainer
