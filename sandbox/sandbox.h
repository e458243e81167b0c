// Keeps a dry run from changing the user's files, while the job sees its own changes.
//
// The kernel stops the job at each system call that names a file, and a supervisor process sends
// the call elsewhere. That needs no privilege and no namespace, and unlike a preloaded library it
// also catches static programs and Rust's own system calls, as in safetensors.
#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "format/records.h"
#include "sandbox/overlay.h"

namespace pinscope::sandbox {

struct Change {
  format::FileAction action = {};
  std::string path;
  std::uint64_t files = 0;
};

// Its errors are std::runtime_error, with one line for the user.
class Sandbox {
 public:
  // The job may really change what is in `allowed`, which must exist. `store` is pinscope's own
  // folder for what later dry runs can use again.
  Sandbox(const std::vector<std::filesystem::path>& allowed, const std::filesystem::path& store);
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  // Whether this system lets a process be supervised. It tries with a child that does nothing.
  static std::optional<std::string> why_unavailable();

  // In the job's first process, between fork and exec. Returns false and sets errno on failure.
  bool enter() const;
  // In its parent, which has one thread.
  void supervise(pid_t job);
  // Once that process has ended.
  std::vector<Change> finish();

 private:
  Folders folders_;
  std::vector<int> locks_;
  int changes_ = -1;
  std::array<int, 2> handshake_ = {-1, -1};  // the job's end, and the supervisor's
  pid_t supervisor_ = -1;
};

}  // namespace pinscope::sandbox
