#pragma once

#include <sys/types.h>

namespace pinscope::cli {

// An idle process in the launcher's process group. A signal that it gets too was sent to the whole
// group, as Ctrl-C and schedulers send them, so the job has it already and must not get it twice.
class GroupWitness {
 public:
  // The signals that will be asked about must be blocked.
  GroupWitness();
  ~GroupWitness();
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;

  bool also_got(int signal) const;

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace pinscope::cli
