// A process that makes batches in shared memory, and the socket to it.
#pragma once

#include <sys/types.h>

#include "trainer/base/files.h"
#include "trainer/data/collate.h"

namespace pinscope::trainer {

class Worker {
 public:
  struct Reply {
    std::int64_t number;
    std::size_t bytes;
    Descriptor segment;
  };

  // Forks, so it has to come before any thread or connection. `siblings` are the sockets to close.
  Worker(int index, const std::function<Collator()>& make_collator,
         const std::vector<int>& siblings);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  pid_t pid() const { return pid_; }
  int socket() const { return socket_.get(); }

  // What the worker has not read yet is kept here, so this never waits. `flush` sends more of it.
  void request(std::int64_t number, std::span<const std::int64_t> structures);
  bool has_unsent_requests() const { return !unsent_.empty(); }
  void flush();

  // Throws what the worker met, or a Failure that says how it died.
  Reply receive();

 private:
  std::string wait_for_end();

  int index_;
  pid_t pid_ = 0;
  bool has_ended_ = false;
  Descriptor socket_;
  std::string unsent_;
};

}  // namespace pinscope::trainer
