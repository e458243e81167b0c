#include "sandbox/system_calls.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace pinscope::sandbox {
namespace {

// Newer than the headers of the oldest system that pinscope is built for.
constexpr long kIoUringSetup = 425;
constexpr long kOpenTree = 428;
constexpr long kOpenat2 = 437;
constexpr long kFaccessat2 = 439;
constexpr long kFchmodat2 = 452;

constexpr PathArgument kFirst = {0};
constexpr PathArgument kSecond = {1};
constexpr PathArgument kAt = {1, 0};
constexpr PathArgument kOtherAt = {3, 2};
constexpr PathArgument kDescriptor = {kNone, 0};
constexpr Links kFollow = Links::followed;
constexpr Links kNoFollow = Links::not_followed;

// The C library's fstat() is one of these with an empty path.
constexpr Condition has_a_path(int flags) { return {Condition::lacks_bits, flags, AT_EMPTY_PATH}; }
constexpr Condition kIsLarge = {Condition::at_least, 2, kLargeWrite};

constexpr auto kStopped = std::to_array<SystemCall>({
    {SYS_stat, get_status, kFirst},
    {SYS_lstat, get_status, kFirst, kNoFollow},
    {SYS_newfstatat, get_status, kAt, kFollow, 3, {}, has_a_path(3)},
    {SYS_statx, get_status, kAt, kFollow, 2, {}, has_a_path(2)},
    {SYS_access, read_only, kFirst},
    {SYS_faccessat, read_only, kAt},
    {kFaccessat2, read_only, kAt, kFollow, 3},
    {SYS_statfs, read_only, kFirst},
    {SYS_getxattr, read_only, kFirst},
    {SYS_lgetxattr, read_only, kFirst, kNoFollow},
    {SYS_listxattr, read_only, kFirst},
    {SYS_llistxattr, read_only, kFirst, kNoFollow},
    {SYS_inotify_add_watch, read_only, kSecond},
    {SYS_chdir, read_only, kFirst},
    {SYS_execve, start_program, kFirst},
    {SYS_execveat, read_only, kAt, kFollow, 4},
    {SYS_readlink, read_link, kFirst, kNoFollow},
    {SYS_readlinkat, read_link, kAt, kNoFollow},
    {SYS_getcwd, get_working_folder},
    {SYS_getdents64, list_folder},

    {SYS_open, open_file, kFirst, kFollow, 1},
    {SYS_openat, open_file, kAt, kFollow, 2},
    {SYS_creat, open_file, kFirst},
    {SYS_truncate, truncate_file, kFirst},
    {SYS_mmap, map_file, {}, kFollow, 3, {}, {Condition::has_bits, 3, MAP_SHARED}},

    {SYS_chmod, change_metadata, kFirst},
    {SYS_fchmod, change_metadata, kDescriptor},
    {SYS_fchmodat, change_metadata, kAt},
    {kFchmodat2, change_metadata, kAt, kFollow, 3},
    {SYS_chown, change_metadata, kFirst},
    {SYS_lchown, change_metadata, kFirst, kNoFollow},
    {SYS_fchown, change_metadata, kDescriptor},
    {SYS_fchownat, change_metadata, kAt, kFollow, 4},
    {SYS_utime, change_metadata, kFirst},
    {SYS_utimes, change_metadata, kFirst},
    {SYS_futimesat, change_metadata, kAt},
    {SYS_utimensat, change_metadata, kAt, kFollow, 3},
    {SYS_setxattr, change_metadata, kFirst},
    {SYS_lsetxattr, change_metadata, kFirst, kNoFollow},
    {SYS_fsetxattr, change_metadata, kDescriptor},
    {SYS_removexattr, change_metadata, kFirst},
    {SYS_lremovexattr, change_metadata, kFirst, kNoFollow},
    {SYS_fremovexattr, change_metadata, kDescriptor},

    {SYS_mkdir, create_name, kFirst},
    {SYS_mkdirat, create_name, kAt},
    {SYS_mknod, create_name, kFirst},
    {SYS_mknodat, create_name, kAt},
    {SYS_symlink, create_name, kSecond},
    {SYS_symlinkat, create_name, {2, 1}},
    {SYS_link, link_name, kFirst, kNoFollow, kNone, kSecond},
    {SYS_linkat, link_name, kAt, kNoFollow, 4, kOtherAt},
    {SYS_unlink, remove_name, kFirst},
    {SYS_rmdir, remove_name, kFirst},
    {SYS_unlinkat, remove_name, kAt, kNoFollow, 2},
    {SYS_rename, rename_name, kFirst, kNoFollow, kNone, kSecond},
    {SYS_renameat, rename_name, kAt, kNoFollow, kNone, kOtherAt},
    {SYS_renameat2, rename_name, kAt, kNoFollow, 4, kOtherAt},
    {SYS_bind, use_socket_name},
    {SYS_connect, use_socket_name},

    {SYS_write, write_sparsely, {}, kFollow, kNone, {}, kIsLarge},
    {SYS_pwrite64, write_sparsely, {}, kFollow, kNone, {}, kIsLarge},
    {SYS_writev, write_sparsely},
    {SYS_fallocate, allocate_sparsely},
    {SYS_sendfile, copy_sparsely},
    {SYS_copy_file_range, copy_sparsely},
});

constexpr auto kRefused =
    std::to_array<long>({kIoUringSetup, kOpenat2, kOpenTree, SYS_open_by_handle_at, SYS_mount,
                         SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_setns});

}  // namespace

std::span<const SystemCall> stopped_calls() { return kStopped; }

std::span<const long> refused_calls() { return kRefused; }

void handle_call(View& view, Tracee& tracee) {
  const auto kind = std::ranges::find(kStopped, tracee.call(), &SystemCall::number);
  if (kind != kStopped.end()) kind->handle({view, tracee, *kind});
}

bool Call::follows_links() const {
  return kind.links == Links::followed ? (flags() & AT_SYMLINK_NOFOLLOW) == 0
                                       : (flags() & AT_SYMLINK_FOLLOW) != 0;
}

std::optional<Resolved> Call::resolve(PathArgument argument, bool follows_link,
                                      Intent intent) const {
  if (argument.path == kNone || tracee.argument(argument.path) == 0) return std::nullopt;
  const std::optional<std::string> path = tracee.read_path(tracee.argument(argument.path));
  if (!path) {
    if (intent == Intent::change) tracee.fail(EFAULT);
    return std::nullopt;
  }
  if (path->empty()) return std::nullopt;
  const int folder = argument.folder != kNone ? tracee.int_argument(argument.folder) : AT_FDCWD;
  follows_link |= intent == Intent::read && path->ends_with('/');
  return view.resolver.resolve(tracee, folder, *path, follows_link, intent);
}

bool Call::may_change(const Resolved& file) const {
  return file.is_special || view.overlay.is_allowed(file.backing);
}

int Call::check_folder_of(const Resolved& file) const {
  if (file.path.empty()) return EBUSY;
  const std::string folder = view.overlay.backing_of(parent_of(file.path));
  return access(c_path(folder), W_OK | X_OK) == 0 ? 0 : errno;
}

void Call::lead_to(PathArgument argument, const Resolved& file) const {
  if (!file.is_diverted) return;
  if (file.error != 0) return tracee.fail(file.error);
  tracee.pass_path(argument.path, file.backing);
}

}  // namespace pinscope::sandbox
