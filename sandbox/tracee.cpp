#include "sandbox/tracee.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <array>
#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "sandbox/paths.h"

namespace pinscope::sandbox {
namespace {

constexpr std::array kArgumentRegisters = {&user_regs_struct::rdi, &user_regs_struct::rsi,
                                           &user_regs_struct::rdx, &user_regs_struct::r10,
                                           &user_regs_struct::r8,  &user_regs_struct::r9};
// Below the stack pointer, this much is still the running function's.
constexpr std::uint64_t kRedZone = 128;

}  // namespace

Tracee::Tracee(pid_t thread) : thread_(thread) {
  ptrace(PTRACE_GETREGS, thread, nullptr, &original_);
  changed_ = original_;
  stack_top_ = (original_.rsp - kRedZone) & ~std::uint64_t{7};
}

pid_t Tracee::process() const {
  std::ifstream status(fmt::format("/proc/{}/status", thread_));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("Tgid:")) return std::stoi(line.substr(5));
  }
  return thread_;
}

std::uint64_t Tracee::argument(int place) const { return original_.*kArgumentRegisters[place]; }

bool Tracee::read(std::uint64_t address, void* out, std::size_t bytes) const {
  const iovec local = {out, bytes};
  const iovec remote = {reinterpret_cast<void*>(address), bytes};
  return process_vm_readv(thread_, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(bytes);
}

bool Tracee::write(std::uint64_t address, const void* data, std::size_t bytes) const {
  const iovec local = {const_cast<void*>(data), bytes};
  const iovec remote = {reinterpret_cast<void*>(address), bytes};
  return process_vm_writev(thread_, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(bytes);
}

std::optional<std::string> Tracee::read_path(std::uint64_t address) const {
  // No piece crosses into the next page, which may not be mapped.
  std::array<char, 512> piece = {};
  for (std::string path; path.size() < PATH_MAX;) {
    const std::size_t bytes = piece.size() - (address + path.size()) % piece.size();
    if (!read(address + path.size(), piece.data(), bytes)) break;
    const std::size_t length = strnlen(piece.data(), bytes);
    path.append(piece.data(), length);
    if (length < bytes) return path;
  }
  return std::nullopt;
}

std::string Tracee::link_to(int descriptor) const {
  return descriptor == AT_FDCWD ? fmt::format("/proc/{}/cwd", thread_)
                                : fmt::format("/proc/{}/fd/{}", thread_, descriptor);
}

std::string Tracee::target_of(int descriptor) const {
  std::error_code error;
  return std::filesystem::read_symlink(link_to(descriptor), error);
}

std::optional<OpenFile> Tracee::open_file(int descriptor) const {
  std::ifstream info(fmt::format("/proc/{}/fdinfo/{}", thread_, descriptor));
  OpenFile file;
  std::string key;
  info >> key >> file.position >> key >> std::oct >> file.flags;
  return info ? std::optional(file) : std::nullopt;
}

void Tracee::set_call(long number) {
  changed_.orig_rax = number;
  is_changed_ = true;
}

void Tracee::set_argument(int place, std::uint64_t value) {
  changed_.*kArgumentRegisters[place] = value;
  is_changed_ = true;
}

std::uint64_t Tracee::push(std::string_view bytes) {
  std::vector<long> words(bytes.size() / sizeof(long) + 1);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  stack_top_ -= words.size() * sizeof(long);
  // Unlike write(), this makes the stack grow if it has to.
  for (std::size_t i = 0; i < words.size() && !answer_; ++i) {
    if (ptrace(PTRACE_POKEDATA, thread_, stack_top_ + i * sizeof(long), words[i]) != 0)
      fail(ENOMEM);
  }
  return stack_top_;
}

void Tracee::pass(int place, std::string_view bytes) { set_argument(place, push(bytes)); }

void Tracee::pass_path(int place, const std::string& path) { pass(place, c_path(path)); }

void Tracee::answer(long result) { answer_ = result; }

void Tracee::when_done(Completion completion) {
  completion_ = std::move(completion);
  is_changed_ = true;
}

bool Tracee::resume() {
  if (answer_) {
    changed_ = original_;
    changed_.orig_rax = -1;
    changed_.rax = *answer_;
  }
  if (answer_ || is_changed_) ptrace(PTRACE_SETREGS, thread_, nullptr, &changed_);
  const bool stops_again = is_changed_ && !answer_;
  ptrace(stops_again ? PTRACE_SYSCALL : PTRACE_CONT, thread_, nullptr, nullptr);
  return stops_again;
}

// The job's code relies on a call to leave its arguments in their registers.
void Tracee::finish() {
  constexpr int kCallInstructionBytes = 2;
  user_regs_struct now = {};
  ptrace(PTRACE_GETREGS, thread_, nullptr, &now);
  auto result = static_cast<long>(now.rax);
  if (completion_) result = completion_(*this, result);
  now = original_;
  now.rax = result == kAgain ? original_.orig_rax : result;
  if (result == kAgain) now.rip -= kCallInstructionBytes;
  ptrace(PTRACE_SETREGS, thread_, nullptr, &now);
}

}  // namespace pinscope::sandbox
