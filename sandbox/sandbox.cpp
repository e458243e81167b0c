#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <utility>

#include "sandbox/changes.h"
#include "sandbox/confinement.h"
#include "sandbox/downloads.h"
#include "sandbox/supervisor.h"

namespace pinscope::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScratchPrefix = "pinscope-dry-";

// Those of a supervisor that was killed. A scratch folder is locked while it is in use.
void remove_abandoned_scratch(const fs::path& parent) {
  constexpr std::time_t kSecondsToLock = 60;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(parent, error)) {
    if (!entry.path().filename().string().starts_with(kScratchPrefix)) continue;
    const std::optional<Status> status = status_of(entry.path());
    if (!is_folder(status) || status->st_uid != geteuid() ||
        status->st_mtime + kSecondsToLock > std::time(nullptr))
      continue;
    const int lock = open((entry.path() / "lock").c_str(), O_RDWR | O_CLOEXEC);
    if (lock < 0) continue;
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) fs::remove_all(entry.path(), error);
    close(lock);
  }
}

// Empty on failure.
std::string make_scratch(const fs::path& parent, std::vector<int>& locks) {
  remove_abandoned_scratch(parent);
  std::string folder = parent / fmt::format("{}XXXXXX", kScratchPrefix);
  if (mkdtemp(folder.data()) == nullptr) return {};
  locks.push_back(open((folder + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  flock(locks.back(), LOCK_EX | LOCK_NB);
  return fs::canonical(folder);
}

void remove_scratch(const Folders& folders) {
  std::error_code error;
  for (const std::string& folder : folders.scratches()) fs::remove_all(folder, error);
}

// Devices and the kernel's own files are not the user's.
std::vector<std::string> system_folders() {
  std::vector<std::string> folders = {"/proc", "/sys"};
  std::error_code error;
  for (const auto& entry : fs::directory_iterator("/dev", error)) {
    if (entry.is_symlink(error) || entry.path() == "/dev/shm") continue;
    if (entry.is_character_file(error) || entry.is_directory(error))
      folders.push_back(entry.path());
  }
  return folders;
}

// The supervisor is a child of the job's parent, and Yama wants the job's consent to that.
bool wait_for_supervisor(int socket) {
  prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
  int error = EPIPE;
  if (write(socket, &error, sizeof error) == sizeof error)
    std::ignore = read(socket, &error, sizeof error);
  errno = error;
  return error == 0;
}

bool meet_job(pid_t job, int socket) {
  int error = 0;
  if (read(socket, &error, sizeof error) != sizeof error) return false;
  error = attach_to(job) ? 0 : errno;
  return write(socket, &error, sizeof error) == sizeof error && error == 0;
}

// It must outlast whatever signal ends the job, and keep nobody's pipe open.
void become_supervisor(const std::vector<int>& kept) {
  prctl(PR_SET_NAME, "file-supervisor");
  setsid();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::vector<int> inherited;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd"))
    inherited.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : inherited) {
    if (std::ranges::count(kept, descriptor) == 0) close(descriptor);
  }
}

void write_changes(const Overlay& overlay, int descriptor) {
  constexpr std::size_t kMostChanges = 1000;
  std::vector<Change> changes = changes_in(overlay);
  changes.resize(std::min(changes.size(), kMostChanges));
  std::ofstream file(fmt::format("/proc/self/fd/{}", descriptor));
  for (const Change& change : changes)
    file << static_cast<int>(change.action) << ' ' << change.files << change.path << '\0';
}

}  // namespace

Sandbox::Sandbox(const std::vector<fs::path>& allowed, const fs::path& store) {
  folders_ = {.allowed = system_folders(), .hubs = hub_folders(), .caches = cache_folders()};
  for (const fs::path& path : allowed) folders_.allowed.push_back(fs::canonical(path));
  folders_.kept = fs::weakly_canonical(store / "downloads");
  folders_.scratch = make_scratch(fs::temp_directory_path(), locks_);
  if (folders_.scratch.empty()) {
    throw std::runtime_error(fmt::format("a dry run needs a scratch folder in {}: {}",
                                         fs::temp_directory_path().string(), std::strerror(errno)));
  }
  folders_.shm_scratch = make_scratch("/dev/shm", locks_);
  folders_.cache_scratch = make_scratch(store, locks_);
  for (std::string* folder : {&folders_.shm_scratch, &folders_.cache_scratch}) {
    if (folder->empty()) *folder = folders_.scratch;
  }
  changes_ = static_cast<int>(syscall(SYS_memfd_create, "changes", 0));
  fcntl(changes_, F_SETFD, FD_CLOEXEC);
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, handshake_.data());
}

Sandbox::~Sandbox() {
  if (supervisor_ < 0) remove_scratch(folders_);
  for (const int descriptor : locks_) close(descriptor);
  for (const int descriptor : {changes_, handshake_[0], handshake_[1]}) close(descriptor);
}

std::optional<std::string> Sandbox::why_unavailable() {
  const pid_t child = fork();
  if (child == 0) {
    pause();
    _exit(0);
  }
  const int error = child > 0 && attach_to(child) ? 0 : errno;
  if (child > 0) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, __WALL);
  }
  return error != 0
             ? std::optional(fmt::format("ptrace is refused here ({})", std::strerror(error)))
             : std::nullopt;
}

bool Sandbox::enter() const {
  close(handshake_[1]);
  if (!wait_for_supervisor(handshake_[0])) return false;
  forbid_real_changes(folders_);
  return stop_at_file_calls();
}

void Sandbox::supervise(pid_t job) {
  close(std::exchange(handshake_[0], -1));
  supervisor_ = fork();
  if (supervisor_ != 0) {
    close(std::exchange(handshake_[1], -1));
    return;
  }
  try {
    std::vector<int> kept = locks_;
    kept.insert(kept.end(), {changes_, handshake_[1]});
    become_supervisor(kept);
    View view(folders_);
    show_kept_downloads(view.overlay);
    if (meet_job(job, handshake_[1])) {
      sandbox::supervise(job, view, [&] { write_changes(view.overlay, changes_); });
      keep_downloads(view.overlay);
    }
  } catch (const std::exception&) {
    kill(job, SIGKILL);
  }
  remove_scratch(folders_);
  _exit(0);
}

std::vector<Change> Sandbox::finish() {
  // Helpers end just after their job. A daemon that goes on keeps its supervisor, who cleans up
  // later.
  constexpr int kPatienceMs = 3000;
  int status = 0;
  for (int waited = 0; waited < kPatienceMs && waitpid(supervisor_, &status, WNOHANG) == 0;
       waited += 2)
    usleep(2000);
  if (WIFSIGNALED(status)) remove_scratch(folders_);

  std::vector<Change> changes;
  std::ifstream file(fmt::format("/proc/self/fd/{}", changes_));
  Change change;
  for (int action = 0; std::getline(file >> action >> change.files, change.path, '\0');) {
    change.action = static_cast<format::FileAction>(action);
    changes.push_back(change);
  }
  return changes;
}

}  // namespace pinscope::sandbox
