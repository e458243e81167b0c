// Calls that make, move and remove names.

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <cstdio>
#include <cstring>
#include <filesystem>

#include "sandbox/system_calls.h"

namespace pinscope::sandbox {
namespace {

// An allowed folder's own name is in a folder that is not.
bool may_change_name(const Call& call, const Resolved& file) {
  return file.is_special ||
         (call.may_change(file) && call.view.overlay.is_allowed(parent_of(file.backing)));
}

int check_new(const Call& call, const Resolved& file) {
  if (file.error != 0) return file.error;
  return file.status ? EEXIST : call.check_folder_of(file);
}

int check_old(const Call& call, const Resolved& file) {
  if (file.error != 0) return file.error;
  return file.status ? call.check_folder_of(file) : ENOENT;
}

std::string place_for(const Call& call, const Resolved& file) {
  return call.may_change(file) ? file.backing : call.view.overlay.claim(file.path);
}

int check_rename(const Call& call, const Resolved& from, const Resolved& to) {
  if (const int error = check_old(call, from)) return error;
  if (const int error = to.error != 0 ? to.error : call.check_folder_of(to)) return error;
  if (from.path == to.path) return 0;
  if (is_within(to.path, from.path)) return EINVAL;
  if ((call.flags() & RENAME_EXCHANGE) != 0)
    return !to.status ? ENOENT : is_within(from.path, to.path) ? EINVAL : 0;
  if (!to.status) return 0;
  if ((call.flags() & RENAME_NOREPLACE) != 0) return EEXIST;
  if (is_folder(from.status) != is_folder(to.status))
    return is_folder(to.status) ? EISDIR : ENOTDIR;
  return is_folder(to.status) && !call.view.overlay.is_empty(to.path) ? ENOTEMPTY : 0;
}

// Between an allowed folder and the rest, a file has to move for real. A folder is refused as
// between two disks, and shutil.move() and mv then copy it.
int move_across(const Call& call, const Resolved& from, const Resolved& to) {
  namespace fs = std::filesystem;
  if (!S_ISREG(from.status->st_mode) || (call.flags() & RENAME_EXCHANGE) != 0) return EXDEV;
  Overlay& overlay = call.view.overlay;
  const bool is_inward = may_change_name(call, to);
  if (!is_inward && to.status) overlay.remove(to.path);
  const std::string place = is_inward ? to.backing : overlay.claim(to.path);
  const std::string whole = place + ".pinscope-new";
  std::error_code error;
  fs::copy_file(from.backing, whole, error);
  if (!error) fs::rename(whole, place, error);
  if (error) {
    std::remove(whole.c_str());
  } else if (is_inward) {
    overlay.remove(from.path);
  } else {
    fs::remove(from.backing, error);
  }
  return error.value();
}

}  // namespace

void create_name(const Call& call) {
  const std::optional<Resolved> file = call.resolve(call.kind.first, false, Intent::change);
  if (!file) return;
  if (const int error = check_new(call, *file)) return call.tracee.fail(error);
  Overlay& overlay = call.view.overlay;
  // A job that empties its output folder with rmtree() and makes it anew still gets the real one.
  const bool is_a_folder = call.kind.number == SYS_mkdir || call.kind.number == SYS_mkdirat;
  const std::string above = parent_of(file->path);
  const bool was_moved =
      overlay.path_of(file->path) != file->path || overlay.backing_of(above) != above;
  if (is_a_folder && !was_moved && overlay.is_allowed(file->path) &&
      is_folder(status_of(file->path))) {
    overlay.forget(file->path);
    return call.tracee.answer(0);
  }
  call.tracee.pass_path(call.kind.first.path, place_for(call, *file));
}

void link_name(const Call& call) {
  const std::optional<Resolved> from =
      call.resolve(call.kind.first, call.follows_links(), Intent::change);
  const std::optional<Resolved> to = call.resolve(call.kind.second, false, Intent::change);
  if (!from || !to) return call.tracee.fail(ENOENT);
  if (from->error != 0 || !from->status)
    return call.tracee.fail(from->error != 0 ? from->error : ENOENT);
  if (const int error = check_new(call, *to)) return call.tracee.fail(error);
  if (is_folder(from->status)) return call.tracee.fail(EPERM);
  Overlay& overlay = call.view.overlay;
  if (from->is_special || overlay.is_scratch(from->backing) ||
      (call.may_change(*from) && call.may_change(*to))) {
    call.lead_to(call.kind.first, *from);
    return call.tracee.pass_path(call.kind.second.path, place_for(call, *to));
  }
  // A second name must not be a way to write to a real file.
  if (call.may_change(*from) || call.may_change(*to)) return call.tracee.fail(EXDEV);
  overlay.attach(to->path, from->backing);
  call.tracee.answer(0);
}

void remove_name(const Call& call) {
  const std::optional<Resolved> file = call.resolve(call.kind.first, false, Intent::change);
  if (!file) return;
  if (const int error = check_old(call, *file)) return call.tracee.fail(error);
  if (may_change_name(call, *file)) return call.lead_to(call.kind.first, *file);
  const bool wants_folder = call.kind.number == SYS_rmdir || (call.flags() & AT_REMOVEDIR) != 0;
  if (wants_folder != is_folder(file->status))
    return call.tracee.fail(wants_folder ? ENOTDIR : EISDIR);
  if (wants_folder && !call.view.overlay.is_empty(file->path)) return call.tracee.fail(ENOTEMPTY);
  call.view.overlay.remove(file->path);
  call.tracee.answer(0);
}

void rename_name(const Call& call) {
  const std::optional<Resolved> from = call.resolve(call.kind.first, false, Intent::change);
  const std::optional<Resolved> to = call.resolve(call.kind.second, false, Intent::change);
  if (!from || !to) return call.tracee.fail(ENOENT);
  if (const int error = check_rename(call, *from, *to)) return call.tracee.fail(error);
  if (from->path == to->path) return call.tracee.answer(0);
  if (may_change_name(call, *from) != may_change_name(call, *to))
    return call.tracee.fail(move_across(call, *from, *to));
  if (may_change_name(call, *from)) {
    call.lead_to(call.kind.first, *from);
    return call.lead_to(call.kind.second, *to);
  }
  if ((call.flags() & RENAME_EXCHANGE) != 0) {
    call.view.overlay.exchange(from->path, to->path);
  } else {
    call.view.overlay.rename(from->path, to->path);
  }
  call.tracee.answer(0);
}

// DataLoader's workers pass their batches through such a socket.
void use_socket_name(const Call& call) {
  Tracee& tracee = call.tracee;
  sockaddr_un address = {};
  const std::size_t bytes =
      std::min<std::size_t>(static_cast<socklen_t>(tracee.argument(2)), sizeof address);
  if (!tracee.read(tracee.argument(1), &address, bytes)) return;
  const bool binds = call.kind.number == SYS_bind;
  if (!binds && (address.sun_family == AF_INET || address.sun_family == AF_INET6))
    call.view.overlay.has_used_network = true;
  if (address.sun_family != AF_UNIX || address.sun_path[0] == '\0') return;
  const std::string path(address.sun_path, strnlen(address.sun_path, sizeof address.sun_path));
  const Resolved file = call.view.resolver.resolve(tracee, AT_FDCWD, path, !binds, Intent::change);
  if (const int error = binds ? check_new(call, file) : file.error)
    return tracee.fail(error == EEXIST ? EADDRINUSE : error);
  if (!file.is_diverted && (!binds || call.may_change(file))) return;
  const std::string backing = binds ? place_for(call, file) : file.backing;
  if (backing.size() >= sizeof address.sun_path) return tracee.fail(ENAMETOOLONG);
  address = {.sun_family = AF_UNIX};
  backing.copy(address.sun_path, backing.size());
  tracee.pass(1, {reinterpret_cast<const char*>(&address), sizeof address});
  tracee.set_argument(2, sizeof address);
}

}  // namespace pinscope::sandbox
