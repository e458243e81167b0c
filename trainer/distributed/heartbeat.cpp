#include "trainer/distributed/heartbeat.h"

#include <fmt/format.h>
#include <unistd.h>

#include "trainer/base/text.h"

namespace pinscope::trainer {
namespace {

constexpr std::int64_t kSignedOff = std::int64_t{1} << 60;

std::string pulse_key(int rank) { return fmt::format("pulse/{}", rank); }

}  // namespace

Heartbeat::Heartbeat(c10::intrusive_ptr<c10d::Store> store, const Launch& launch,
                     double timeout_seconds)
    : store_(std::move(store)),
      rank_(launch.rank),
      next_rank_((launch.rank + 1) % launch.ranks),
      store_owner_(launch.launcher_has_store ? launch.launcher : "rank 0"),
      timeout_(timeout_seconds),
      beating_([this] { beat(); }),
      watching_([this] { watch(); }) {}

Heartbeat::~Heartbeat() { stop(); }

void Heartbeat::sign_off() {
  stop();
  store_->add(pulse_key(rank_), kSignedOff);
}

void Heartbeat::beat() {
  std::int64_t last_pulse = -1;
  Clock::time_point last_change = Clock::now();
  try {
    do {
      store_->add(pulse_key(rank_), 1);
      const std::int64_t pulse = store_->add(pulse_key(next_rank_), 0);
      last_answer_ = Clock::now();
      if (std::exchange(last_pulse, pulse) != pulse || pulse >= kSignedOff)
        last_change = Clock::now();
      if (Clock::now() - last_change > timeout_) {
        const std::string why = fmt::format("rank {} has given no sign of life for {:g} s",
                                            next_rank_, timeout_.count());
        store_->set("death", why);
        end_process(why);
      }
      if (store_->check({"death"})) end_process(store_->get_to_str("death"));
    } while (rest());
  } catch (const std::exception&) {
    // The main thread is likely to have a better account, or to be saving a checkpoint.
    for (int rests = 0; rests < 5; ++rests) {
      if (!rest()) return;
    }
    end_process(fmt::format("lost the connection to {}, which has probably died", store_owner_));
  }
}

// A host that has gone does not close its connections, so `beat` can be stuck.
void Heartbeat::watch() {
  while (rest()) {
    if (Clock::now() - last_answer_.load() > timeout_) {
      end_process(
          fmt::format("{} has given no sign of life for {:g} s", store_owner_, timeout_.count()));
    }
  }
}

bool Heartbeat::rest() {
  std::unique_lock lock(mutex_);
  const auto interval = std::min(timeout_ / 10, std::chrono::duration<double>(1));
  return !stopping_.wait_for(lock, interval, [this] { return is_stopping_; });
}

void Heartbeat::stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_stopping_, true)) return;
  }
  stopping_.notify_all();
  watching_.join();
  beating_.join();
}

void Heartbeat::end_process(const std::string& why) const {
  say(fmt::format("error: rank {}: {}", rank_, why));
  _exit(1);
}

}  // namespace pinscope::trainer
