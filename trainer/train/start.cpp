#include "trainer/train/start.h"

#include <fmt/ranges.h>
#include <pinscope.h>

#include <filesystem>

#include "trainer/base/error.h"
#include "trainer/base/files.h"
#include "trainer/base/text.h"
#include "trainer/data/census.h"
#include "trainer/train/device.h"
#include "trainer/train/metrics.h"

namespace pinscope::trainer {
namespace {

void protect_the_data(const Config& config) {
  const auto is_same = [](const std::string& a, const std::string& b) {
    std::error_code ignored;
    return !a.empty() && (a == b || std::filesystem::equivalent(a, b, ignored));
  };
  const TrainConfig& train = config.train;
  if (is_same(train.log, config.data.path) || is_same(train.checkpoint, config.data.path) ||
      is_same(train.log, train.checkpoint)) {
    throw InputError("data.path, train.log and train.checkpoint must be three different files");
  }
}

void require_a_loss(const Config& config, const Dataset& dataset) {
  dataset.require_labels();
  if (loss_factors(config.loss, dataset.labels()) == ByLabel<double>{}) {
    throw InputError("nothing to learn: {} has no label with a weight in loss.*", dataset.name());
  }
}

}  // namespace

Start::Start(const Config& config, const Launch& launch)
    : dataset(config.data), elements(dataset.elements()) {
  const auto tell = [&](const std::string& line) {
    if (launch.rank == 0) say(line);
  };
  protect_the_data(config);
  require_a_loss(config, dataset);
  const DeviceChoice choice = choose_device(config.device, launch);
  device = choice.device;
  has_values = !device.is_cuda() || pinscope_is_dry_run() == 0;

  const std::string& path = config.train.checkpoint;
  std::vector<std::string> notes = dataset.ignored_labels();
  std::error_code ignored;
  if (!path.empty() && !has_values) {
    notes.push_back(fmt::format("dry run: {} is neither read nor written", path));
  } else if (!path.empty() && config.train.resume && std::filesystem::exists(path, ignored)) {
    checkpoint = read_checkpoint(path);
    std::ranges::move(check_fit(*checkpoint, config, dataset), std::back_inserter(notes));
    elements = checkpoint->elements;
    notes.push_back(fmt::format("going on from step {} of {}{}", checkpoint->position.step, path,
                                checkpoint->position.step < config.train.steps
                                    ? ""
                                    : "; raise train.steps to train further"));
  }
  if (!path.empty() && has_values && launch.rank == 0) {
    const AtomicFile to_learn_now_that_it_can_be_written(path);
  }
  if (config.data.max_atoms == 0 && config.data.batch_size < launch.ranks) {
    notes.push_back(
        fmt::format("data.batch_size={} is over all {} ranks, so some will have no structure",
                    config.data.batch_size, launch.ranks));
  }

  const Split split = split_of(dataset, config);
  statistics = checkpoint ? blank_statistics(elements.size())
                          : statistics_of(dataset, split.training, elements, config.model.cutoff);
  if (launch.rank == 0) {
    say(fmt::format("{}; {} held out", census_line(dataset, config.model.cutoff),
                    split.validation.size()));
  }
  tell(choice.explanation);
  for (const std::string& note : notes) tell(note);
}

std::string Start::fingerprint(const Config& config) const {
  std::vector<std::string> facts = {
      fmt::format("{} structures of {} atoms", dataset.size(), dataset.atoms()),
      fmt::format("a checkpoint of step {}", position().step),
      fmt::format("device={}", device.is_cuda() ? "cuda" : "cpu"),
      fmt::format("train.steps={}", config.train.steps),
      fmt::format("train.validate_every={}", config.train.validate_every),
      fmt::format("ddp.bucket_mb={}", config.ddp.bucket_mb)};
  for (const auto& [key, value] : recipe_of(config))
    facts.push_back(fmt::format("{}={}", key, value));
  return fmt::format("{}", fmt::join(facts, "\n"));
}

Statistics blank_statistics(std::size_t species) {
  return {std::vector<double>(species), std::vector<double>(species)};
}

}  // namespace pinscope::trainer
