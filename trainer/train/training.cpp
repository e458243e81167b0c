#include "trainer/train/training.h"

#include <ATen/ops/zeros.h>
#include <c10/core/DeviceGuard.h>

#include <csignal>
#include <filesystem>

#include "trainer/base/error.h"
#include "trainer/base/scopes.h"
#include "trainer/base/text.h"
#include "trainer/distributed/buckets.h"
#include "trainer/loader/loader.h"
#include "trainer/train/gradient.h"
#include "trainer/train/journal.h"
#include "trainer/train/offload.h"
#include "trainer/train/optimizer.h"
#include "trainer/train/start.h"
#include "trainer/train/stop_request.h"
#include "trainer/train/stored_tensors.h"

namespace pinscope::trainer {
namespace {

class Trainer {
 public:
  Trainer(const Config& config, const Launch& launch, const Start& start)
      : config_(config),
        start_(start),
        group_(launch, start.device, config.ddp, start.fingerprint(config)),
        potential_(config.model, start.statistics, config.train.seed, start.device),
        optimizer_(potential_.weights(), config.train, start.position().step),
        buckets_(potential_.weights().parameter_tensors(), group_, config.ddp.bucket_mb),
        position_(start.position()) {
    if (config.memory.offload)
      offloading_.emplace(config.memory.offload_pinned, potential_.weights().all());
    if (start.checkpoint) {
      restore_tensors(lasting_tensors(), *start.checkpoint);
      saved_step_ = position_.step;
    }
    if (launch.rank != 0) return;
    std::int64_t parameters = 0;
    for (const auto& [name, tensor] : potential_.weights().parameters())
      parameters += tensor.numel();
    say(fmt::format("model: {} parameters", with_commas(parameters)));
    if (!group_.is_alone()) {
      say(fmt::format("ranks: {} from {}, on {}; gradient buckets: {}", launch.ranks,
                      launch.launcher, group_.backend_name(), buckets_.size()));
    }
    journal_.emplace(config.train, position_.step, start.has_values);
  }

  int run(Loader& loader) {
    defer_stop_signals();
    try {
      while (!is_stopping_ && take_step(loader)) {
        if (position_.step % config_.train.checkpoint_every == 0) save();
      }
    } catch (const c10::OutOfMemoryError& error) {
      throw Failure("out of GPU memory in step {}; {}. {}", record_.step, memory_advice(),
                    first_sentences(error.what_without_backtrace()));
    } catch (const Failure&) {
      // A scheduler signals the workers and the other ranks too, and they may go first.
      if (stop_signal() == 0) throw;
      save();
      return stopped();
    }
    save();
    group_.leave();
    return position_.step < config_.train.steps ? stopped() : 0;
  }

 private:
  // With its validation. False if there are no more.
  bool take_step(Loader& loader) {
    std::optional<Loader::Item> item = loader.next();
    if (!item) return false;
    learn_from(*item);
    if (!item->work.ends_step) validate(loader);
    pinscope_step();
    if (journal_) journal_->add(record_);
    return true;
  }

  void learn_from(Loader::Item& item) {
    const Work& work = item.work;
    record_ = {work.position.step, work.position.epoch + 1, work.atoms,
               learning_rate_at(work.position.step, config_.train)};
    buckets_.clear();
    at::Tensor sums;
    if (item.bytes.defined()) {
      const Batch batch(std::move(item.bytes), start_.device, config_.memory.chunks);
      sums = add_gradient(potential_, batch, config_.loss, work.labels,
                          [&] { buckets_.reduce_when_ready(); });
    }
    buckets_.finish();
    const at::Tensor norm = optimizer_.gradient_norm();
    record_.training = metrics_of(over_all_ranks(sums), config_.loss, work.labels);
    if (start_.has_values) record_.gradient_norm = norm.item<double>();
    if (!std::isfinite(record_.training.loss + record_.gradient_norm)) {
      throw Failure(
          "step {} has a loss of {} and a gradient of norm {}; lower train.learning_rate or "
          "set train.clip_norm",
          record_.step, record_.training.loss, record_.gradient_norm);
    }
    optimizer_.update(record_.step, record_.gradient_norm);
    position_ = work.position;
  }

  void validate(Loader& loader) {
    const InRange scope("validation");
    at::Tensor sums;
    LabelCounts labels;
    for (bool is_last = false; !is_last;) {
      Loader::Item item = loader.next().value();
      is_last = item.work.ends_step;
      labels += item.work.labels;
      if (!item.bytes.defined()) continue;
      const Batch batch(std::move(item.bytes), start_.device, config_.memory.chunks);
      const Response response =
          respond_in_chunks(potential_, batch, needs_slopes(config_.loss, item.work.labels));
      const InModule in_loss("loss");
      const at::Tensor own =
          error_sums(batch, prediction_of(batch, response), potential_.error_scale());
      sums = sums.defined() ? sums.add(own) : own;
    }
    record_.validation = metrics_of(over_all_ranks(sums), config_.loss, labels);
  }

  // The wish to stop travels with the errors, so that all ranks stop after the same step.
  ErrorSums over_all_ranks(const at::Tensor& own_sums) {
    const at::Tensor message =
        at::zeros({kErrorSums + 1}, at::TensorOptions(start_.device).dtype(at::kDouble));
    pinscope_label(message.data_ptr(), PINSCOPE_COMMUNICATION);
    if (own_sums.defined()) message.narrow(0, 0, kErrorSums).copy_(own_sums);
    if (stop_signal() != 0) message[kErrorSums].fill_(1);
    group_.start_sum(message)();
    if (!start_.has_values) {
      is_stopping_ = stop_signal() != 0;
      return {};
    }
    const at::Tensor host = message.cpu();
    pinscope_label(host.data_ptr(), PINSCOPE_COMMUNICATION);
    ErrorSums sums = {};
    std::copy_n(host.const_data_ptr<double>(), kErrorSums, sums.begin());
    is_stopping_ = host.const_data_ptr<double>()[kErrorSums] != 0;
    return sums;
  }

  std::vector<NamedTensor> lasting_tensors() const {
    std::vector<NamedTensor> tensors = potential_.weights().parameters();
    for (const auto* more : {&potential_.weights().statistics(), &optimizer_.moments()}) {
      tensors.insert(tensors.end(), more->begin(), more->end());
    }
    return tensors;
  }

  void save() {
    const bool is_wanted = journal_ && start_.has_values && !config_.train.checkpoint.empty();
    if (!is_wanted || saved_step_ == position_.step) return;
    Checkpoint checkpoint = {position_, recipe_of(config_), start_.elements};
    store_tensors(lasting_tensors(), checkpoint);
    write_checkpoint(checkpoint, config_.train.checkpoint);
    saved_step_ = position_.step;
  }

  int stopped() {
    if (journal_) {
      journal_->end_progress_line();
      say(fmt::format(
          "stopped after step {}{}", position_.step,
          saved_step_ ? "; the same command goes on from " + config_.train.checkpoint : ""));
    }
    return 128 + (stop_signal() != 0 ? stop_signal() : SIGTERM);
  }

  std::string memory_advice() const {
    return fmt::format("memory.chunks={}{} would take less for the same gradient",
                       2 * config_.memory.chunks,
                       config_.memory.offload ? "" : " or memory.offload=true");
  }

  // LibTorch's message goes on with advice on its allocator.
  static std::string_view first_sentences(std::string_view message) {
    message.remove_prefix(std::min(message.find("Tried to"), message.size()));
    return message.substr(0, message.find(" If reserved"));
  }

  const Config& config_;
  const Start& start_;
  Group group_;
  Potential potential_;
  Optimizer optimizer_;
  GradientBuckets buckets_;
  std::optional<Offloading> offloading_;
  std::optional<Journal> journal_;  // on rank 0
  Position position_;
  StepRecord record_;
  std::optional<std::int64_t> saved_step_;
  bool is_stopping_ = false;
};

}  // namespace

int train(const Config& config, const Launch& launch) {
  const Start start(config, launch);
  const std::string name = std::filesystem::path(start.dataset.name()).filename();
  Loader loader({config.data, name, launch.ranks, start.device},
                Plan(start.dataset, config, start.position(), launch.rank, launch.ranks),
                [&] { return Collator(start.dataset, config.model, start.elements); });
  const c10::DeviceGuard on_own_gpu(start.device);
  return Trainer(config, launch, start).run(loader);
}

}  // namespace pinscope::trainer
