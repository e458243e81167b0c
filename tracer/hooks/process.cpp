#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/core/recording.h"
#include "tracer/hooks/hook.h"

namespace pinscope::tracer {
namespace {

// These two can be called where looking for a symbol is not safe.
__attribute__((constructor)) void find_libc_functions() {
  find_next(Hook::exit_now);
  find_next(Hook::mmap64);
}

}  // namespace

// Python's forked workers end this way, and they are not cut short.
PINSCOPE_HOOK(void, exit_now)(int status) {
  g_stream.mark_exit();
  if (void* exit_now = known_next(Hook::exit_now))
    reinterpret_cast<void (*)(int)>(exit_now)(status);
  syscall(SYS_exit_group, status);
}

}  // namespace pinscope::tracer
