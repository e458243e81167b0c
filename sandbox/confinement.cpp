#include "sandbox/confinement.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <filesystem>

#include "sandbox/system_calls.h"

namespace pinscope::sandbox {
namespace {

// Landlock is newer than the headers of the oldest system that pinscope is built for.
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;
constexpr std::uint64_t kWriteFile = 1 << 1;
constexpr std::uint64_t kMakeOrRemove = 0x1ff << 4;
constexpr std::uint64_t kMove = 1 << 13;      // from version 2
constexpr std::uint64_t kTruncate = 1 << 14;  // from version 3

struct [[gnu::packed]] PathRule {
  std::uint64_t rights;
  std::int32_t descriptor;
};

void grant(long ruleset, const std::string& path, std::uint64_t rights) {
  constexpr int kPathBeneath = 1;
  const int descriptor = open(path.c_str(), O_PATH | O_CLOEXEC);
  Status status = {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) return;
  const PathRule rule = {S_ISDIR(status.st_mode) ? rights : rights & (kWriteFile | kTruncate),
                         descriptor};
  syscall(kAddRule, ruleset, kPathBeneath, &rule, 0);
  close(descriptor);
}

sock_filter load(std::size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset));
}

sock_filter verdict(std::uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }

// Goes on if the test comes out as `wanted`, and otherwise skips that many instructions.
sock_filter only_if(std::uint16_t test, long value, std::uint8_t skipped, bool wanted = true) {
  const std::uint8_t none = 0;
  return BPF_JUMP(static_cast<std::uint16_t>(BPF_JMP | test | BPF_K),
                  static_cast<std::uint32_t>(value), wanted ? none : skipped,
                  wanted ? skipped : none);
}

std::vector<sock_filter> filter_program() {
  const sock_filter allow = verdict(SECCOMP_RET_ALLOW);
  const sock_filter stop = verdict(SECCOMP_RET_TRACE);
  const sock_filter refuse = verdict(SECCOMP_RET_ERRNO | ENOSYS);
  std::vector<sock_filter> program = {
      load(offsetof(seccomp_data, arch)), only_if(BPF_JEQ, AUDIT_ARCH_X86_64, 1, false), refuse,
      load(offsetof(seccomp_data, nr)),   only_if(BPF_JGT, kLastKnownCall, 1),           refuse};
  for (const long number : refused_calls())
    program.insert(program.end(), {only_if(BPF_JEQ, number, 1), refuse});
  for (const SystemCall& call : stopped_calls()) {
    const auto& [test, place, value] = call.condition;
    if (test == Condition::always) {
      program.insert(program.end(), {only_if(BPF_JEQ, call.number, 1), stop});
      continue;
    }
    program.insert(program.end(),
                   {only_if(BPF_JEQ, call.number, 4),
                    load(offsetof(seccomp_data, args) + place * sizeof(std::uint64_t)),
                    only_if(test == Condition::at_least ? BPF_JGE : BPF_JSET, value, 1,
                            test != Condition::lacks_bits),
                    stop, allow});
  }
  program.push_back(allow);
  return program;
}

}  // namespace

void forbid_real_changes(const Folders& folders) {
  constexpr int kAskVersion = 1;
  const long version = syscall(kCreateRuleset, nullptr, 0, kAskVersion);
  const std::uint64_t rights =
      kWriteFile | kMakeOrRemove | (version >= 2 ? kMove : 0) | (version >= 3 ? kTruncate : 0);
  const long ruleset = version >= 1 ? syscall(kCreateRuleset, &rights, sizeof rights, 0) : -1;
  if (ruleset < 0) return;
  for (const std::string& path : folders.allowed) grant(ruleset, path, rights);
  for (const std::string& path : folders.scratches()) grant(ruleset, path, rights);
  // So that /dev/stdout reaches the log that the user has sent it to.
  std::error_code error;
  for (const auto& link : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    const std::optional<Status> status = status_of(link.path());
    if (status && (status->st_mode & S_IWUSR) != 0) grant(ruleset, link.path(), rights);
  }
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  syscall(kRestrictSelf, ruleset, 0);
  close(static_cast<int>(ruleset));
}

bool stop_at_file_calls() {
  std::vector<sock_filter> program = filter_program();
  const sock_fprog filter = {static_cast<unsigned short>(program.size()), program.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace pinscope::sandbox
