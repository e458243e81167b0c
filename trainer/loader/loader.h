// Turns a plan into batches in host memory, in its order. Workers take turns, each with its
// prefetch slots, and a thread takes in and pins what they finish.
#pragma once

#include <ATen/core/Tensor.h>

#include <condition_variable>
#include <map>
#include <thread>

#include "trainer/data/plan.h"
#include "trainer/loader/worker.h"

namespace pinscope::trainer {

class Loader {
 public:
  struct Item {
    Work work;
    at::Tensor bytes;  // undefined if this rank has no share of the work
  };

  struct Settings {
    const DataConfig& data;
    std::string name;
    int ranks;
    c10::Device device;
  };

  // Forks, so it has to come before any thread or connection.
  Loader(Settings settings, Plan plan, const std::function<Collator()>& make_collator);
  ~Loader();

  // Nothing when the plan ends. Throws if a worker failed, died or took too long.
  std::optional<Item> next();

 private:
  struct Dispatched {
    Work work;
    std::int64_t number;
  };

  void fill_slots();
  at::Tensor fetch_here(const Dispatched& batch);
  at::Tensor wait_for(std::int64_t number);
  void take_in_batches();
  at::Tensor taken_in(Worker::Reply reply) const;
  at::Tensor pinned(const at::Tensor& bytes, std::int64_t number) const;

  Settings settings_;
  bool pins_;
  Plan plan_;
  std::uint32_t traced_as_;
  std::optional<Collator> collator_;  // without workers
  std::deque<Dispatched> dispatched_;
  std::int64_t numbered_ = 0;
  std::int64_t taken_slots_ = 0;

  std::mutex mutex_;  // for what follows
  std::deque<Worker> workers_;
  std::map<std::int64_t, at::Tensor> arrived_;
  std::exception_ptr failure_;
  bool is_closing_ = false;
  std::condition_variable changed_;

  Descriptor wake_up_;
  std::thread pinning_thread_;
};

}  // namespace pinscope::trainer
