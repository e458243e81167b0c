#include "sandbox/resolver.h"

#include <climits>
#include <filesystem>
#include <ranges>

namespace pinscope::sandbox {
namespace {

constexpr int kMostLinks = 40;

// The next name is last.
void push_names(const std::string& path, std::vector<std::string>& names) {
  const std::size_t known = names.size();
  for (const auto name : std::views::split(path, '/')) {
    if (!name.empty()) names.emplace_back(name.begin(), name.end());
  }
  std::reverse(names.begin() + static_cast<std::ptrdiff_t>(known), names.end());
}

// A link in /proc leads to an open file, whatever its text says. One to a file that is open for
// writing is followed by the kernel, as /dev/stdout must reach the job's log.
bool is_left_to_the_kernel(const Status& link, const std::string& target) {
  if (target.find(':') != std::string::npos && !target.starts_with('/')) return true;
  if (!target.starts_with('/')) return false;
  const std::optional<Status> file = status_of(target);
  const bool is_open_for_writing = (link.st_mode & S_IWUSR) != 0 && (link.st_mode & S_IRWXG) == 0;
  return !file || (!is_folder(file) && (is_open_for_writing || !S_ISREG(file->st_mode)));
}

}  // namespace

std::optional<Status> Resolver::look_at(const std::string& backing, bool is_on_the_way,
                                        Intent intent) {
  const bool may_remember = is_on_the_way && intent == Intent::read &&
                            !overlay_.is_scratch(backing) && !overlay_.is_allowed(backing);
  if (may_remember && known_folders_.contains(backing)) return Status{.st_mode = S_IFDIR};
  const std::optional<Status> status = status_of(backing);
  if (may_remember && is_folder(status)) known_folders_.insert(backing);
  return status;
}

Resolved Resolver::resolve(const Tracee& tracee, int folder, const std::string& path,
                           bool follows_link, Intent intent) {
  Resolved found = {.wants_folder = path.ends_with('/') || path.ends_with("/.")};
  const auto failed = [&](int error) {
    found.error = error;
    return found;
  };
  // The kernel tells the job of backings, as in getsockname().
  const auto in_view = [&](const std::string& backing) {
    std::string known = overlay_.path_of(backing);
    found.is_diverted |= known != backing;
    return known;
  };
  std::vector<std::string> names;
  push_names(overlay_.is_scratch(path) ? in_view(path) : path, names);
  if (!path.starts_with('/')) {
    const std::string start = tracee.target_of(folder);
    if (!start.starts_with('/')) return failed(start.empty() ? EBADF : ENOTDIR);
    found.path = start == "/" ? "" : in_view(start);
  }
  if (intent == Intent::read && path.starts_with('/') && !found.wants_folder &&
      !found.is_diverted) {
    std::string above = parent_of(path);
    if (known_folders_.contains(above) && overlay_.backing_of(above) == above) {
      found.path = std::move(above);
      names.resize(1);
    }
  }
  for (int links = 0; !names.empty();) {
    std::string name = std::move(names.back());
    names.pop_back();
    if (name.size() > NAME_MAX) return failed(ENAMETOOLONG);
    if (name == "..") found.path = parent_of(found.path);
    if (name == "." || name == "..") continue;
    if (found.path == "/proc" && name.ends_with("self") && !names.empty())
      name = std::to_string(tracee.thread());

    const std::string next = found.path + "/" + name;
    const std::string backing = overlay_.backing_of(next);
    found.is_diverted |= backing != next;
    if (names.empty() && !follows_link) {
      found.path = next;
      break;
    }
    const std::optional<Status> status = look_at(backing, !names.empty(), intent);
    if (!status && (!names.empty() || errno != ENOENT)) return failed(errno);
    if (!status || !S_ISLNK(status->st_mode)) {
      if (!names.empty() && !is_folder(status)) return failed(ENOTDIR);
      found.path = next;
      continue;
    }
    if (++links > kMostLinks) return failed(ELOOP);
    std::error_code error;
    std::string target = std::filesystem::read_symlink(backing, error);
    if (error) return failed(error.value());
    if (is_within(next, "/proc")) {
      found.is_special = names.empty() && is_left_to_the_kernel(*status, target);
      if (found.is_special) {
        found.path = next;
        break;
      }
      target = in_view(target);
    }
    if (target.starts_with('/')) found.path.clear();
    push_names(target, names);
  }
  found.backing = overlay_.backing_of(found.path);
  if (intent == Intent::change || found.is_diverted) {
    found.status = status_of(found.backing);
    if (!found.status && errno != ENOENT) return failed(errno);
  }
  found.is_special |= is_within(found.path, "/proc");
  if (found.wants_folder && found.status && S_ISREG(found.status->st_mode)) found.error = ENOTDIR;
  return found;
}

}  // namespace pinscope::sandbox
