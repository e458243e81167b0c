#include "trainer/train/stop_request.h"

#include <atomic>
#include <csignal>

namespace pinscope::trainer {
namespace {

std::atomic<int> g_stop_signal = 0;

}  // namespace

void defer_stop_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { g_stop_signal = signal; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  // A scheduler and a launcher may each send it, and SIGKILL follows anyway.
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
}

int stop_signal() { return g_stop_signal; }

}  // namespace pinscope::trainer
