#include "trainer/loader/worker.h"

#include <ATen/MapAllocator.h>
#include <pinscope.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "trainer/base/error.h"

namespace pinscope::trainer {
namespace {

// Its structures' indices follow it.
struct RequestHead {
  std::int64_t number, structures;
};

struct ReplyMessage {
  enum class Outcome : std::int64_t { batch, input_error, failure };

  std::int64_t number = 0;
  std::size_t bytes = 0;
  Outcome outcome = Outcome::batch;
  std::array<char, 512> error = {};
};

// A reply with room for the descriptor that travels with it.
struct Envelope {
  explicit Envelope(ReplyMessage& reply) : payload{&reply, sizeof reply} {}

  iovec payload;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr header = {.msg_iov = &payload,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
};

bool receive_exactly(int socket, void* to, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t more =
        TEMP_FAILURE_RETRY(read(socket, static_cast<char*>(to) + done, bytes - done));
    if (more <= 0) return false;
    done += more;
  }
  return true;
}

void send_reply(int socket, ReplyMessage reply, int segment) {
  Envelope envelope(reply);
  if (segment < 0) {
    envelope.header.msg_controllen = 0;
  } else {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_len = CMSG_LEN(sizeof segment);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &segment, sizeof segment);
    pinscope_shared_sent(segment);
  }
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL)) < 0)
    _exit(errno == EPIPE ? 0 : 1);
}

void serve(int socket, Collator collator) {
  // With no name in /dev/shm, a segment cannot outlive the job.
  constexpr int kNewSegment = at::ALLOCATOR_MAPPED_SHAREDMEM | at::ALLOCATOR_MAPPED_EXCLUSIVE |
                              at::ALLOCATOR_MAPPED_KEEPFD | at::ALLOCATOR_MAPPED_UNLINK;
  for (RequestHead head{}; receive_exactly(socket, &head, sizeof head);) {
    std::vector<std::int64_t> structures(head.structures);
    if (!receive_exactly(socket, structures.data(), std::span(structures).size_bytes())) return;
    std::optional<at::MapAllocator> segment;
    pinscope_batch_event(0, head.number, PINSCOPE_FETCH_BEGIN, 0);
    collator.collate(structures, [&](std::size_t bytes) {
      try {
        segment.emplace(at::NewProcessWideShmHandle(), kNewSegment, bytes);
      } catch (const c10::Error& error) {
        throw Failure(
            "no shared memory for a batch of {} bytes; enlarge /dev/shm or set "
            "data.num_workers=0 ({})",
            bytes, error.what_without_backtrace());
      }
      return static_cast<std::byte*>(segment->data());
    });
    pinscope_batch_event(0, head.number, PINSCOPE_FETCH_END, 0);
    send_reply(socket, {head.number, static_cast<std::size_t>(segment->size())}, segment->fd());
  }
}

[[noreturn]] void run_worker(int socket, pid_t parent,
                             const std::function<Collator()>& make_collator) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  // Ctrl-C reaches the whole group, and the trainer decides what it means.
  std::signal(SIGINT, SIG_IGN);
  try {
    serve(socket, make_collator());
  } catch (const std::exception& error) {
    const bool is_input = dynamic_cast<const InputError*>(&error) != nullptr;
    ReplyMessage reply = {.outcome = is_input ? ReplyMessage::Outcome::input_error
                                              : ReplyMessage::Outcome::failure};
    std::string_view(error.what()).copy(reply.error.data(), reply.error.size() - 1);
    send_reply(socket, reply, -1);
  }
  _exit(0);
}

}  // namespace

Worker::Worker(int index, const std::function<Collator()>& make_collator,
               const std::vector<int>& siblings)
    : index_(index) {
  const auto refusal = [&] {
    return Failure("cannot start loader worker {}: {}", index, std::strerror(errno));
  };
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw refusal();
  socket_ = Descriptor(ends[0]);
  const Descriptor workers_end(ends[1]);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw refusal();
  if (pid_ != 0) return;
  close(socket_.get());
  for (const int sibling : siblings) close(sibling);
  run_worker(workers_end.get(), parent, make_collator);
}

Worker::~Worker() {
  if (has_ended_) return;
  socket_ = Descriptor();
  // It leaves at its next read or write. One that is stuck in a fetch is not waited for.
  for (int attempt = 0; attempt < 400; ++attempt) {
    if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, WNOHANG);
}

void Worker::request(std::int64_t number, std::span<const std::int64_t> structures) {
  const RequestHead head = {number, std::ssize(structures)};
  unsent_.append(reinterpret_cast<const char*>(&head), sizeof head);
  unsent_.append(reinterpret_cast<const char*>(structures.data()), structures.size_bytes());
  flush();
}

void Worker::flush() {
  const ssize_t sent = send(socket(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent > 0) unsent_.erase(0, sent);
}

Worker::Reply Worker::receive() {
  ReplyMessage reply;
  Envelope envelope(reply);
  if (TEMP_FAILURE_RETRY(recvmsg(socket(), &envelope.header, MSG_WAITALL | MSG_CMSG_CLOEXEC)) !=
      sizeof reply) {
    throw Failure("loader worker {} (pid {}) {}", index_, pid_, wait_for_end());
  }
  if (reply.outcome == ReplyMessage::Outcome::input_error)
    throw InputError("{}", reply.error.data());
  if (reply.outcome == ReplyMessage::Outcome::failure) {
    throw Failure("loader worker {}: {}", index_, reply.error.data());
  }
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights == nullptr) throw Failure("too many open files to take a batch; raise ulimit -n");
  int segment = -1;
  std::memcpy(&segment, CMSG_DATA(rights), sizeof segment);
  return {reply.number, reply.bytes, Descriptor(segment)};
}

std::string Worker::wait_for_end() {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  has_ended_ = true;
  if (!WIFSIGNALED(status)) return fmt::format("ended with status {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  return fmt::format("died of signal {} ({}){}", signal, strsignal(signal),
                     signal == SIGKILL  ? "; the host may be out of memory"
                     : signal == SIGBUS ? "; /dev/shm may be full"
                                        : "");
}

}  // namespace pinscope::trainer
