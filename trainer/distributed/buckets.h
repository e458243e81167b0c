#pragma once

#include <mutex>

#include "trainer/distributed/group.h"

namespace pinscope::trainer {

// Sums gradients over the ranks while backward is still running. They are views of flat buckets, so
// nothing is copied, and a bucket is sent as soon as backward has completed all of it.
class GradientBuckets {
 public:
  // `parameters` are in the order of their use in forward.
  GradientBuckets(const std::vector<at::Tensor>& parameters, Group& group, double bucket_mb);

  std::size_t size() const { return buckets_.size(); }

  // A step calls these in turn. A rank with no batch leaves out the second.
  void clear();
  void reduce_when_ready();
  void finish();

 private:
  struct Bucket {
    at::Tensor flat;
    std::size_t parameters = 0;
    std::size_t incomplete = 0;
  };

  void add_bucket(const std::vector<at::Tensor>& parameters);
  void complete_one_of(std::size_t bucket);

  Group& group_;
  std::vector<Bucket> buckets_;
  std::mutex mutex_;  // a GPU's autograd thread calls the hooks
  bool is_last_backward_ = false;
  std::vector<Group::Pending> sent_;
};

}  // namespace pinscope::trainer
