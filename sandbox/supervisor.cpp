#include "sandbox/supervisor.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>

namespace pinscope::sandbox {
namespace {

constexpr int kCallDone = SIGTRAP | 0x80;

using CallsUnderWay = std::map<pid_t, Tracee>;

void begin_call(pid_t thread, View& view, CallsUnderWay& calls) {
  Tracee tracee(thread);
  try {
    handle_call(view, tracee);
  } catch (const std::exception&) {
    tracee.fail(EIO);
  }
  if (tracee.resume()) calls.insert_or_assign(thread, std::move(tracee));
}

void handle_stop(pid_t thread, int status, View& view, CallsUnderWay& calls) {
  const int event = status >> 16;
  const int signal = WSTOPSIG(status);
  if (event == PTRACE_EVENT_SECCOMP) return begin_call(thread, view, calls);
  // Ctrl-Z: it stays stopped until SIGCONT, as it would without a supervisor.
  if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
    ptrace(PTRACE_LISTEN, thread, nullptr, nullptr);
    return;
  }
  // After a successful exec, there is nothing to put back.
  if (auto call = calls.extract(thread); call && signal == kCallDone) call.mapped().finish();
  const long passed_on = event == 0 && signal != kCallDone ? signal : 0;
  ptrace(PTRACE_CONT, thread, nullptr, passed_on);
}

}  // namespace

bool attach_to(pid_t job) {
  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK |
                            PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                            PTRACE_O_EXITKILL;
  return ptrace(PTRACE_SEIZE, job, nullptr, kOptions) == 0;
}

void supervise(pid_t job, View& view, const std::function<void()>& at_job_end) {
  CallsUnderWay calls;
  int status = 0;
  for (pid_t thread = 0; (thread = waitpid(-1, &status, __WALL)) > 0;) {
    if (WIFSTOPPED(status)) {
      handle_stop(thread, status, view, calls);
      continue;
    }
    calls.erase(thread);
    if (thread != job) continue;
    at_job_end();
    job = 0;
  }
}

}  // namespace pinscope::sandbox
