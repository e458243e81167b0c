// A thread of the job that is stopped at a system call.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

namespace pinscope::sandbox {

struct OpenFile {
  std::int64_t position = 0;
  int flags = 0;
};

class Tracee {
 public:
  // Takes the call's result, a negative errno for a failure, and returns the one that the job gets.
  using Completion = std::function<long(const Tracee&, long)>;
  // From a Completion: the job makes the same call again.
  static constexpr long kAgain = INT64_MIN;

  explicit Tracee(pid_t thread);

  pid_t thread() const { return thread_; }
  pid_t process() const;
  long call() const { return static_cast<long>(original_.orig_rax); }
  // As the job passed them.
  std::uint64_t argument(int place) const;
  int int_argument(int place) const { return static_cast<int>(argument(place)); }

  bool read(std::uint64_t address, void* out, std::size_t bytes) const;
  bool write(std::uint64_t address, const void* data, std::size_t bytes) const;
  std::optional<std::string> read_path(std::uint64_t address) const;

  // In /proc, the link to an open file, or for AT_FDCWD to the working directory.
  std::string link_to(int descriptor) const;
  // What that link says: a path, or something like "pipe:[7]".
  std::string target_of(int descriptor) const;
  std::optional<OpenFile> open_file(int descriptor) const;

  void set_call(long number);
  void set_argument(int place, std::uint64_t value);
  // Copies `bytes` to the thread's stack, for the time of the call, and returns their address.
  std::uint64_t push(std::string_view bytes);
  // The argument becomes the address of a copy of `bytes`.
  void pass(int place, std::string_view bytes);
  void pass_path(int place, const std::string& path);
  // The kernel does not make the call.
  void answer(long result);
  void fail(int error) { answer(-error); }
  void when_done(Completion completion);

  // Lets the call go on. If this returns true, finish() is due at the thread's next stop.
  bool resume();
  void finish();

 private:
  pid_t thread_;
  user_regs_struct original_ = {};
  user_regs_struct changed_ = {};
  std::uint64_t stack_top_ = 0;
  std::optional<long> answer_;
  bool is_changed_ = false;
  Completion completion_;
};

}  // namespace pinscope::sandbox
