#include "dryrun/model/guarded.h"

#include <pthread.h>

#include <mutex>

namespace pinscope::dryrun {
namespace {

constinit std::mutex mutex;
// A recursive mutex would not do: it knows its owner by a thread id, which changes in a child.
thread_local int depth = 0;

void acquire() {
  if (depth++ == 0) mutex.lock();
}

void release() {
  if (--depth == 0) mutex.unlock();
}

[[gnu::constructor]] void hold_lock_across_fork() { pthread_atfork(acquire, release, release); }

}  // namespace

Lock::Lock() { acquire(); }

Lock::~Lock() { release(); }

}  // namespace pinscope::dryrun
