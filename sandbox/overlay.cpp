#include "sandbox/overlay.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <ranges>

namespace pinscope::sandbox {
namespace {

namespace fs = std::filesystem;

auto names_in(const std::string& path) {
  return std::views::split(path, '/') | std::views::drop(1) | std::views::transform([](auto name) {
           return std::string_view(name.begin(), name.end());
         });
}

void touch(Node& folder) { clock_gettime(CLOCK_REALTIME, &folder.changed); }

bool is_worth_a_copy(const Status& file, const std::string& folder) {
  constexpr std::uint64_t kLargestCopy = std::uint64_t{8} << 30;
  struct statvfs disk = {};
  const auto bytes = static_cast<std::uint64_t>(file.st_size);
  return bytes <= kLargestCopy && statvfs(folder.c_str(), &disk) == 0 &&
         bytes <= disk.f_bavail * disk.f_frsize / 4;
}

}  // namespace

Overlay::Overlay(Folders folders) : folders_(std::move(folders)) {
  for (const std::string& scratch : folders_.scratches()) hide_real_file(scratch);
}

const Node* Overlay::find(const std::string& path) const {
  const Node* node = &root_;
  for (const std::string_view name : names_in(path)) {
    const auto child = node->children.find(name);
    if (child == node->children.end()) return nullptr;
    node = child->second.get();
  }
  return node;
}

std::string Overlay::backing_of(const std::string& path) const {
  std::string backing;
  const Node* node = &root_;
  for (const std::string_view name : names_in(path)) {
    if (node != nullptr) {
      const auto child = node->children.find(name);
      node = child != node->children.end() ? child->second.get() : nullptr;
    }
    if (node != nullptr && !node->backing.empty()) {
      backing = node->backing;
    } else {
      backing.append("/").append(name);
    }
  }
  return backing;
}

std::string Overlay::path_of(const std::string& backing) const {
  for (std::string above = backing; above.starts_with('/'); above = parent_of(above)) {
    const auto known = by_backing_.find(above);
    if (known == by_backing_.end()) continue;
    std::string path = backing.substr(above.size());
    for (const Node* node = known->second; node->parent != nullptr; node = node->parent)
      path.insert(0, "/" + node->name);
    return path;
  }
  return backing;
}

bool Overlay::is_scratch(const std::string& backing) const {
  return is_within(backing, folders_.scratch) || is_within(backing, folders_.shm_scratch) ||
         is_within(backing, folders_.cache_scratch);
}

bool Overlay::is_allowed(const std::string& backing) const {
  return !is_scratch(backing) && is_within_any(backing, folders_.allowed);
}

bool Overlay::is_download(const std::string& path) const {
  // The Hugging Face Hub lays out a cache_dir like this, wherever it is.
  return is_within_any(path, folders_.hubs) || path.find("/models--") != std::string::npos ||
         path.find("/datasets--") != std::string::npos ||
         (has_used_network && is_within_any(path, folders_.caches));
}

bool Overlay::is_empty(const std::string& folder) const {
  const auto is_shown = [&](const std::string& name) {
    return status_of(backing_of(folder + "/" + name)).has_value();
  };
  const Node* node = find(folder);
  if (node != nullptr && std::ranges::any_of(std::views::keys(node->children), is_shown))
    return false;
  std::error_code error;
  for (fs::directory_iterator entry(c_path(backing_of(folder)), error), end; !error && entry != end;
       entry.increment(error)) {
    if (is_shown(entry->path().filename())) return false;
  }
  return true;
}

std::string Overlay::claim(const std::string& path) {
  Node& node = node_at(path);
  // Two processes that create one path must race for one file.
  if (!is_scratch(node.backing)) set_backing(node, new_backing(path));
  touch(*node.parent);
  return node.backing;
}

int Overlay::copy_up(const std::string& path, bool with_content) {
  const std::string real = backing_of(path);
  const std::optional<Status> status = status_of(real);
  if (!status) return errno;
  const std::string copy = new_backing(path);
  if (with_content && !is_worth_a_copy(*status, parent_of(copy))) return EFBIG;
  std::error_code error;
  if (with_content) {
    fs::copy_file(real, copy, error);
  } else if (!std::ofstream(copy)) {
    return errno;
  }
  if (error) {
    unlink(copy.c_str());
    return error.value();
  }
  const std::array times = {status->st_atim, status->st_mtim};
  utimensat(AT_FDCWD, copy.c_str(), times.data(), 0);
  // The copy is this user's, who may have had the file only through its group.
  const mode_t own = status->st_uid != geteuid() ? S_IRUSR | S_IWUSR : 0;
  chmod(copy.c_str(), (status->st_mode & 0777) | own);
  set_backing(node_at(path), copy);
  return 0;
}

void Overlay::attach(const std::string& path, const std::string& backing) {
  Node& node = node_at(path);
  set_backing(node, backing);
  touch(*node.parent);
}

void Overlay::remove(const std::string& path) {
  const std::unique_ptr<Node> node = detach(path);
  if (is_scratch(node->backing)) std::remove(node->backing.c_str());
  unindex(*node);
  hide_real_file(path);
}

void Overlay::rename(const std::string& from, const std::string& to) {
  remove(to);
  insert(to, detach(from));
  hide_real_file(from);
}

void Overlay::exchange(const std::string& first, const std::string& second) {
  std::unique_ptr<Node> one = detach(first);
  insert(first, detach(second));
  insert(second, std::move(one));
}

void Overlay::forget(const std::string& path) { unindex(*detach(path)); }

Node& Overlay::node_at(const std::string& path) {
  Node* node = &root_;
  for (const std::string_view name : names_in(path)) {
    std::unique_ptr<Node>& child = node->children[std::string(name)];
    if (!child) child = std::make_unique<Node>(node, std::string(name));
    node = child.get();
  }
  return *node;
}

std::string Overlay::new_backing(const std::string& path) {
  const std::string& folder = is_within(path, "/dev/shm") ? folders_.shm_scratch
                              : is_download(path)         ? folders_.cache_scratch
                                                          : folders_.scratch;
  // Short, as a socket's path has to be.
  return fmt::format("{}/{}", folder, ++backings_);
}

void Overlay::set_backing(Node& node, std::string backing) {
  by_backing_.erase(node.backing);
  node.backing = std::move(backing);
  // A real file can be shown at two paths, and is known by its own.
  if (is_scratch(node.backing) || is_folder(status_of(node.backing)))
    by_backing_[node.backing] = &node;
}

std::unique_ptr<Node> Overlay::detach(const std::string& path) {
  Node& node = node_at(path);
  if (node.backing.empty()) set_backing(node, backing_of(path));
  touch(*node.parent);
  return std::move(node.parent->children.extract(node.name).mapped());
}

void Overlay::insert(const std::string& path, std::unique_ptr<Node> node) {
  Node& place = node_at(path);
  unindex(place);
  node->parent = place.parent;
  node->name = place.name;
  std::unique_ptr<Node>& slot = node->parent->children[node->name];
  slot = std::move(node);
}

void Overlay::unindex(const Node& node) {
  by_backing_.erase(node.backing);
  for (const auto& [name, child] : node.children) unindex(*child);
}

void Overlay::hide_real_file(const std::string& path) {
  if (status_of(backing_of(path))) set_backing(node_at(path), new_backing(path));
}

}  // namespace pinscope::sandbox
