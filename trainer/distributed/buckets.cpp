#include "trainer/distributed/buckets.h"

#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <ranges>

#include "trainer/base/scopes.h"

namespace pinscope::trainer {
namespace {

struct WhenAccumulated : torch::autograd::PostAccumulateGradHook {
  explicit WhenAccumulated(std::function<void()> what) : action(std::move(what)) {}
  void operator()(const torch::autograd::Variable& /*parameter*/) override { action(); }

  std::function<void()> action;
};

}  // namespace

GradientBuckets::GradientBuckets(const std::vector<at::Tensor>& parameters, Group& group,
                                 double bucket_mb)
    : group_(group) {
  std::vector<at::Tensor> members;
  std::size_t bytes = 0;
  for (const at::Tensor& parameter : parameters | std::views::reverse) {
    members.push_back(parameter);
    bytes += parameter.nbytes();
    if (static_cast<double>(bytes) < bucket_mb * (1 << 20)) continue;
    add_bucket(std::exchange(members, {}));
    bytes = 0;
  }
  if (!members.empty()) add_bucket(members);
}

void GradientBuckets::add_bucket(const std::vector<at::Tensor>& parameters) {
  std::int64_t elements = 0;
  for (const at::Tensor& parameter : parameters) elements += parameter.numel();
  const at::Tensor flat = at::zeros({elements}, parameters.front().options());
  pinscope_label(flat.data_ptr(), group_.is_alone() ? PINSCOPE_GRADIENT : PINSCOPE_DDP_BUCKET);
  for (const at::Tensor& parameter : parameters) {
    elements -= parameter.numel();
    parameter.mutable_grad() = flat.narrow(0, elements, parameter.numel()).view(parameter.sizes());
    torch::autograd::impl::set_post_acc_grad_hooks(
        parameter, std::make_unique<WhenAccumulated>(
                       [this, bucket = buckets_.size()] { complete_one_of(bucket); }));
  }
  buckets_.push_back({flat, parameters.size()});
}

void GradientBuckets::clear() {
  for (Bucket& bucket : buckets_) {
    bucket.flat.zero_();
    bucket.incomplete = bucket.parameters;
  }
}

void GradientBuckets::reduce_when_ready() {
  const std::scoped_lock lock(mutex_);
  is_last_backward_ = true;
}

// Every rank has to send them in the same order, whichever is complete first.
void GradientBuckets::complete_one_of(std::size_t bucket) {
  const std::scoped_lock lock(mutex_);
  if (!is_last_backward_) return;
  --buckets_[bucket].incomplete;
  while (sent_.size() < buckets_.size() && buckets_[sent_.size()].incomplete == 0) {
    sent_.push_back(group_.start_sum(buckets_[sent_.size()].flat));
  }
}

void GradientBuckets::finish() {
  const std::scoped_lock lock(mutex_);
  is_last_backward_ = false;
  while (sent_.size() < buckets_.size())
    sent_.push_back(group_.start_sum(buckets_[sent_.size()].flat));
  for (const Group::Pending& wait : std::exchange(sent_, {})) wait();
}

}  // namespace pinscope::trainer
