#include "cli/launch/group_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace pinscope::cli {
namespace {

[[noreturn]] void answer_questions(int socket) {
  // So that `pkill pinscope` does not look like a signal to the group.
  prctl(PR_SET_NAME, "signal-witness");
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != socket) close(stream);
  }
  for (char signal = 0; read(socket, &signal, 1) == 1;) {
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, signal);
    // A scheduler signals the processes of a job one after another.
    const timespec patience = {0, 50'000'000};
    const char answer = sigtimedwait(&asked, nullptr, &patience) == signal ? 1 : 0;
    if (write(socket, &answer, 1) != 1) break;
  }
  _exit(0);
}

}  // namespace

GroupWitness::GroupWitness() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    answer_questions(ends[1]);
  }
  close(ends[1]);
  socket_ = ends[0];
}

GroupWitness::~GroupWitness() {
  if (socket_ >= 0) close(socket_);
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
}

bool GroupWitness::also_got(int signal) const {
  auto message = static_cast<char>(signal);
  pollfd reply = {socket_, POLLIN, 0};
  return pid_ > 0 && send(socket_, &message, 1, MSG_NOSIGNAL) == 1 && poll(&reply, 1, 2000) == 1 &&
         read(socket_, &message, 1) == 1 && message == 1;
}

}  // namespace pinscope::cli
