// Process-wide state behind a lock that survives fork.
#pragma once

#include <pthread.h>

#include <mutex>

namespace pinscope::dryrun {

// The one instance of State, locked for as long as this object lives. Hold one at a time: fork
// takes all the locks, in no particular order.
template <typename State>
class Guarded {
 public:
  State* operator->() const { return &shared().state; }
  State& operator*() const { return shared().state; }

 private:
  struct Shared {
    std::mutex mutex;
    State state;
  };

  static Shared& shared() {
    static Shared* const instance = [] {
      auto* created = new Shared;
      const auto unlock = [] { shared().mutex.unlock(); };
      pthread_atfork([] { shared().mutex.lock(); }, unlock, unlock);
      return created;
    }();
    return *instance;
  }

  std::lock_guard<std::mutex> lock_{shared().mutex};
};

}  // namespace pinscope::dryrun
