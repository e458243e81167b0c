#include "trainer/data/plan.h"

#include <algorithm>
#include <numeric>

#include "trainer/base/random.h"

namespace pinscope::trainer {

Split split_of(const Dataset& dataset, const Config& config) {
  Indices order(dataset.size());
  std::iota(order.begin(), order.end(), 0);
  Random(config.train.seed, Random::Use::split).shuffle(order);
  const double wanted = config.data.validation * static_cast<double>(dataset.size());
  const std::int64_t held_out = std::min(
      std::max<std::int64_t>(std::llround(wanted), wanted > 0 ? 1 : 0), dataset.size() - 1);
  return {{order.begin() + held_out, order.end()}, {order.begin(), order.begin() + held_out}};
}

std::vector<Indices> batches_of(const Indices& order, const Dataset& dataset,
                                const DataConfig& config) {
  std::vector<Indices> batches;
  std::int64_t room = 0;
  for (const std::int64_t index : order) {
    const std::int64_t size = config.max_atoms != 0 ? dataset[index].atoms : 1;
    if (size > room) {
      batches.emplace_back();
      room = config.max_atoms != 0 ? config.max_atoms : config.batch_size;
    }
    batches.back().push_back(index);
    room -= size;
  }
  return batches;
}

Indices share_of(Indices batch, const Dataset& dataset, int rank, int ranks) {
  if (ranks == 1) return batch;
  // The largest first, each to the rank that has least so far.
  std::ranges::stable_sort(batch, std::greater{}, [&](auto index) { return dataset[index].atoms; });
  std::vector<std::int64_t> loads(ranks);
  Indices share;
  for (const std::int64_t index : batch) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += dataset[index].atoms;
    if (lightest - loads.begin() == rank) share.push_back(index);
  }
  return share;
}

Plan::Plan(const Dataset& dataset, const Config& config, Position start, int rank, int ranks)
    : dataset_(dataset),
      config_(config),
      position_(start),
      rank_(rank),
      ranks_(ranks),
      split_(split_of(dataset, config)) {}

std::optional<Work> Plan::next() {
  if (ready_.empty() && position_.step < config_.train.steps) plan_step();
  if (ready_.empty()) return std::nullopt;
  Work work = std::move(ready_.front());
  ready_.pop_front();
  work.ends_step = ready_.empty();
  return work;
}

void Plan::plan_step() {
  while (position_.batch >= std::ssize(epoch_)) {
    if (!epoch_.empty()) position_ = {position_.step, position_.epoch + 1, 0};
    Indices order = split_.training;
    Random(config_.train.seed, Random::Use::epoch, position_.epoch).shuffle(order);
    epoch_ = batches_of(order, dataset_, config_.data);
  }
  ++position_.step;
  add(epoch_[position_.batch++]);

  const std::int64_t every = config_.train.validate_every;
  if (every == 0 || (position_.step % every != 0 && position_.step != config_.train.steps)) return;
  for (const Indices& batch : batches_of(split_.validation, dataset_, config_.data)) {
    add(batch);
  }
}

void Plan::add(const Indices& batch) {
  Work work = {share_of(batch, dataset_, rank_, ranks_), {}, 0, position_, false};
  for (const std::int64_t index : batch) {
    work.labels += dataset_[index].labels;
    work.atoms += dataset_[index].atoms;
  }
  ready_.push_back(std::move(work));
}

}  // namespace pinscope::trainer
