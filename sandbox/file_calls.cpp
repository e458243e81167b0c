// Calls that look at a file, or change what is in it.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "sandbox/probe.h"
#include "sandbox/system_calls.h"

namespace pinscope::sandbox {
namespace {

void pass_backing(const Call& call, const std::string& path) {
  call.tracee.pass_path(call.kind.first.path, call.view.overlay.backing_of(path));
}

// 0 once the job may write to the backing of a file that exists.
int make_writable(const Call& call, const Resolved& file, bool with_content) {
  const mode_t mode = file.status->st_mode;
  if (S_ISBLK(mode)) return EACCES;
  if (!S_ISREG(mode) || call.view.overlay.is_scratch(file.backing)) return 0;
  if (access(file.backing.c_str(), W_OK) != 0) return errno;
  return call.view.overlay.copy_up(file.path, with_content);
}

void open_new_file(const Call& call, const Resolved& file, int flags) {
  if ((flags & O_CREAT) == 0) return call.tracee.fail(ENOENT);
  if (file.wants_folder) return call.tracee.fail(EISDIR);
  if (const int error = call.check_folder_of(file)) return call.tracee.fail(error);
  call.tracee.pass_path(call.kind.first.path, call.view.overlay.claim(file.path));
}

void open_unnamed_file(const Call& call, const Resolved& folder) {
  if (!is_folder(folder.status)) return call.tracee.fail(folder.status ? ENOTDIR : ENOENT);
  if (access(c_path(folder.backing), W_OK | X_OK) != 0) return call.tracee.fail(errno);
  const Folders& folders = call.view.overlay.folders();
  call.tracee.pass_path(call.kind.first.path,
                        is_within(folder.path, "/dev/shm") ? folders.shm_scratch : folders.scratch);
}

}  // namespace

void read_only(const Call& call) {
  const std::optional<Resolved> file =
      call.resolve(call.kind.first, call.follows_links(), Intent::read);
  if (!file) return;
  if (file->path == kProbePath) return call.tracee.answer(0);
  call.lead_to(call.kind.first, *file);
}

// Python lists a folder of modules again only once the folder's time has changed.
void get_status(const Call& call) {
  const std::optional<Resolved> file =
      call.resolve(call.kind.first, call.follows_links(), Intent::read);
  if (!file) return;
  call.lead_to(call.kind.first, *file);
  const Node* node = file->error == 0 ? call.view.overlay.find(file->path) : nullptr;
  if (node == nullptr || node->changed.tv_sec == 0) return;
  if (node->changed.tv_sec < status_of(file->backing).value_or(Status{}).st_mtim.tv_sec) return;
  constexpr std::uint64_t kTimeInStatx = 112;
  const std::uint64_t time =
      call.kind.number == SYS_statx
          ? call.tracee.argument(4) + kTimeInStatx
          : call.tracee.argument(call.kind.first.path + 1) + offsetof(Status, st_mtim);
  call.tracee.when_done([time, changed = node->changed](const Tracee& tracee, long result) {
    if (result == 0) tracee.write(time, &changed, sizeof changed);
    return result;
  });
}

void read_link(const Call& call) {
  const std::optional<Resolved> link = call.resolve(call.kind.first, false, Intent::read);
  if (!link) return;
  if (!link->is_special) return call.lead_to(call.kind.first, *link);
  std::error_code error;
  const std::string backing = std::filesystem::read_symlink(link->backing, error);
  const std::string path = call.view.overlay.path_of(backing);
  if (path == backing) return;
  const int buffer = call.kind.first.path + 1;
  const std::size_t bytes = std::min<std::size_t>(path.size(), call.tracee.argument(buffer + 1));
  call.tracee.answer(call.tracee.write(call.tracee.argument(buffer), path.data(), bytes)
                         ? static_cast<long>(bytes)
                         : -EFAULT);
}

void get_working_folder(const Call& call) {
  Tracee& tracee = call.tracee;
  const std::string backing = tracee.target_of(AT_FDCWD);
  const std::string path = call.view.overlay.path_of(backing);
  if (path == backing) return;
  const std::size_t bytes = path.size() + 1;
  if (bytes > tracee.argument(1)) return tracee.fail(ERANGE);
  tracee.answer(tracee.write(tracee.argument(0), path.c_str(), bytes) ? static_cast<long>(bytes)
                                                                      : -EFAULT);
}

void open_file(const Call& call) {
  const int flags = call.kind.number == SYS_creat ? O_WRONLY | O_CREAT | O_TRUNC : call.flags();
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
  const bool changes = (writes || (flags & O_CREAT) != 0) && (flags & O_PATH) == 0;
  const bool must_be_new = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
  const std::optional<Resolved> file =
      call.resolve(call.kind.first, (flags & O_NOFOLLOW) == 0 && !must_be_new,
                   changes ? Intent::change : Intent::read);
  if (!file) return;
  if (changes && file->error != 0) return call.tracee.fail(file->error);
  if (!changes || call.may_change(*file)) return call.lead_to(call.kind.first, *file);
  if ((flags & O_TMPFILE) == O_TMPFILE) return open_unnamed_file(call, *file);
  if (!file->status) return open_new_file(call, *file, flags);
  if (must_be_new) return call.tracee.fail(EEXIST);

  const int error = writes ? make_writable(call, *file, (flags & O_TRUNC) == 0) : 0;
  if (error == EFBIG) {
    // Large data sets are often opened for writing and only read, as numpy.memmap does by default.
    call.view.overlay.refused.insert(file->backing);
    call.tracee.set_argument(call.kind.flags, flags & ~(O_ACCMODE | O_CREAT));
  } else if (error != 0) {
    return call.tracee.fail(error);
  }
  pass_backing(call, file->path);
}

void truncate_file(const Call& call) {
  const std::optional<Resolved> file = call.resolve(call.kind.first, true, Intent::change);
  if (!file) return;
  if (file->error != 0 || !file->status)
    return call.tracee.fail(file->error != 0 ? file->error : ENOENT);
  if (call.may_change(*file)) return call.lead_to(call.kind.first, *file);
  if (const int error = make_writable(call, *file, call.tracee.argument(1) != 0))
    return call.tracee.fail(error);
  pass_backing(call, file->path);
}

// A folder or a large file is not copied for this. The job is told that the change was made.
void change_metadata(const Call& call) {
  constexpr off_t kLargestCopy = 64 << 20;
  Overlay& overlay = call.view.overlay;
  const std::optional<Resolved> file =
      call.resolve(call.kind.first, call.follows_links(), Intent::change);
  if (!file) {
    if (call.kind.first.folder == kNone) return;
    const std::string backing =
        call.tracee.target_of(call.tracee.int_argument(call.kind.first.folder));
    const bool is_real =
        backing.starts_with('/') && !overlay.is_scratch(backing) && !overlay.is_allowed(backing);
    if (is_real) call.tracee.answer(0);
    return;
  }
  if (file->error != 0 || !file->status)
    return call.tracee.fail(file->error != 0 ? file->error : ENOENT);
  if (call.may_change(*file) || overlay.is_scratch(file->backing))
    return call.lead_to(call.kind.first, *file);
  if (!S_ISREG(file->status->st_mode) || file->status->st_size > kLargestCopy ||
      overlay.copy_up(file->path, true) != 0) {
    return call.tracee.answer(0);
  }
  pass_backing(call, file->path);
}

// What the job writes to a mapping of a file that was too large to copy stays in that mapping.
void map_file(const Call& call) {
  const std::set<std::string>& refused = call.view.overlay.refused;
  if (refused.empty() || (call.tracee.argument(2) & PROT_WRITE) == 0 ||
      !refused.contains(call.tracee.target_of(call.tracee.int_argument(4)))) {
    return;
  }
  call.tracee.set_argument(call.kind.flags,
                           (call.flags() & ~MAP_TYPE) | MAP_PRIVATE | MAP_NORESERVE);
}

}  // namespace pinscope::sandbox
