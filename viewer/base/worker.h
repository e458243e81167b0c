// All slow work is done off the window's thread, which draws the latest answer that it has.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

namespace pinscope::viewer {

// Runs tasks in order, on a thread of its own.
class Worker {
 public:
  // `on_done` is called on that thread, after each task.
  explicit Worker(std::function<void()> on_done);
  ~Worker();

  void post(std::function<void()> task);
  bool wait_until_idle(std::chrono::microseconds most);
  std::uint64_t tasks_done() const { return done_; }
  // Of a task that threw.
  std::optional<std::string> take_error();

 private:
  void run();

  std::function<void()> on_done_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  std::optional<std::string> error_;
  std::atomic<std::uint64_t> done_ = 0;
  bool is_busy_ = false;
  bool is_stopping_ = false;
  std::thread thread_;
};

// A question that is asked on every frame, and worked out only when it has changed. One that is
// overtaken before its turn is dropped.
template <class Key, class Value>
class Query {
 public:
  struct Answer {
    Key key;
    Value value;
  };
  using Shared = std::shared_ptr<const Answer>;

  // The latest answer, which may be to an earlier key. Null before the first.
  template <class Compute>
  Shared ask(Worker& worker, const Key& key, Compute compute) {
    if (asked_ != key) {
      asked_ = key;
      const std::scoped_lock lock(state_->mutex);
      const bool is_posted = state_->next != nullptr;
      state_->next = [key, compute = std::move(compute)] {
        return std::make_shared<const Answer>(key, compute());
      };
      if (!is_posted) worker.post([state = state_] { state->answer(); });
    }
    return latest();
  }

  Shared latest() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->latest;
  }

 private:
  struct State {
    std::mutex mutex;
    std::function<Shared()> next;
    Shared latest;

    void answer() {
      std::unique_lock lock(mutex);
      const std::function<Shared()> compute = std::exchange(next, nullptr);
      lock.unlock();
      Shared made = compute();
      lock.lock();
      latest.swap(made);
      lock.unlock();
    }
  };

  std::optional<Key> asked_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace pinscope::viewer
