#include "viewer/base/worker.h"

namespace pinscope::viewer {

Worker::Worker(std::function<void()> on_done)
    : on_done_(std::move(on_done)), thread_([this] { run(); }) {}

Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Worker::post(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_all();
}

bool Worker::wait_until_idle(std::chrono::microseconds most) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, most, [&] { return tasks_.empty() && !is_busy_; });
}

std::optional<std::string> Worker::take_error() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(error_, std::nullopt);
}

void Worker::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !tasks_.empty() || is_stopping_; });
    if (is_stopping_) return;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    is_busy_ = true;
    lock.unlock();
    std::optional<std::string> error;
    try {
      task();
    } catch (const std::exception& thrown) {
      error = thrown.what();
    }
    task = nullptr;
    lock.lock();
    if (error) error_ = error;
    ++done_;
    is_busy_ = false;
    changed_.notify_all();
    on_done_();
  }
}

}  // namespace pinscope::viewer
