// Process-wide state behind a lock that survives fork.
#pragma once

namespace pinscope::dryrun {

// Holds the stand-in's one lock. A thread may hold it several times over.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
};

// The one instance of State, locked for as long as this object lives.
template <typename State>
class Guarded {
 public:
  // Not a local static: a child forked while another thread initialises one waits for ever.
  Guarded() {
    if (instance_ == nullptr) instance_ = new State;
  }

  State* operator->() const { return instance_; }
  State& operator*() const { return *instance_; }

 private:
  // Never destroyed, since other libraries call CUDA from their own destructors.
  static inline State* instance_ = nullptr;

  Lock lock_;
};

// A value that is computed on first use and never changes.
template <auto compute>
const auto& computed_once() {
  struct Holder {
    decltype(compute()) value = compute();
  };
  return Guarded<Holder>()->value;
}

}  // namespace pinscope::dryrun
