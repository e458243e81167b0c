#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "trainer/distributed/launch.h"

namespace pinscope::trainer {

// A collective with a dead peer can wait for ever, and nothing can interrupt it. So each rank
// watches the next one's pulse in the store, and ends its own process with a message once any has
// stopped.
class Heartbeat {
 public:
  // `store` is a connection of its own, which nothing else holds up.
  Heartbeat(c10::intrusive_ptr<c10d::Store> store, const Launch& launch, double timeout_seconds);
  ~Heartbeat();

  // This rank has done its last collective, and its silence means nothing from now on.
  void sign_off();

 private:
  using Clock = std::chrono::steady_clock;

  void beat();
  void watch();
  bool rest();
  void stop();
  [[noreturn]] void end_process(const std::string& why) const;

  c10::intrusive_ptr<c10d::Store> store_;
  int rank_, next_rank_;
  std::string store_owner_;
  std::chrono::duration<double> timeout_;
  std::atomic<Clock::time_point> last_answer_ = Clock::now();  // of the store
  std::mutex mutex_;
  std::condition_variable stopping_;
  bool is_stopping_ = false;
  std::thread beating_, watching_;
};

}  // namespace pinscope::trainer
