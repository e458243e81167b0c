// The kernel lists a folder's backing. Names that the job has deleted are taken out of its answer,
// and those that the job has made follow once it has no more.

#include <dirent.h>

#include <cstring>

#include "sandbox/system_calls.h"

namespace pinscope::sandbox {
namespace {

constexpr std::size_t kNameOffset = offsetof(dirent64, d_name);

std::string entry_for(const std::string& name, const Status& status) {
  dirent64 entry = {
      .d_ino = status.st_ino,
      .d_off = 1,
      .d_reclen = static_cast<unsigned short>((kNameOffset + name.size() + 8) / 8 * 8),
      .d_type = static_cast<unsigned char>(IFTODT(status.st_mode))};
  name.copy(entry.d_name, sizeof entry.d_name - 1);
  return {reinterpret_cast<const char*>(&entry), entry.d_reclen};
}

std::string without_deleted(const Node& folder, std::string_view entries) {
  std::string kept;
  for (unsigned short length = 0; !entries.empty(); entries.remove_prefix(length)) {
    std::memcpy(&length, &entries[offsetof(dirent64, d_reclen)], sizeof length);
    if (length <= kNameOffset || length > entries.size()) break;
    const auto child = folder.children.find(std::string_view(&entries[kNameOffset]));
    if (child == folder.children.end() || child->second->backing.empty()) {
      kept += entries.substr(0, length);
    } else if (const std::optional<Status> status = status_of(child->second->backing)) {
      kept += entry_for(child->first, *status);
    }
  }
  return kept;
}

std::string next_new_entries(const Node& folder, const std::string& backing, std::string& cursor,
                             std::size_t room) {
  std::string entries;
  for (auto child = folder.children.upper_bound(cursor); child != folder.children.end(); ++child) {
    const auto& [name, node] = *child;
    const std::optional<Status> status =
        node->backing.empty() ? std::nullopt : status_of(node->backing);
    if (!status || status_of(std::string(backing).append("/").append(name))) continue;
    const std::string entry = entry_for(name, *status);
    if (entries.size() + entry.size() > room) break;
    entries += entry;
    cursor = name;
  }
  return entries;
}

}  // namespace

void list_folder(const Call& call) {
  View& view = call.view;
  const int descriptor = call.tracee.int_argument(0);
  std::string backing = call.tracee.target_of(descriptor);
  if (!backing.starts_with('/')) return;
  if (backing == "/") backing.clear();
  const std::string path = view.overlay.path_of(backing);
  if (view.overlay.find(path) == nullptr) return;
  const std::pair key(call.tracee.process(), descriptor);
  if (call.tracee.open_file(descriptor).value_or(OpenFile{}).position == 0) view.cursors.erase(key);

  call.tracee.when_done([&view, path, backing, key](const Tracee& tracee, long result) {
    const Node* folder = view.overlay.find(path);
    std::string entries(std::max(result, 0L), '\0');
    if (result < 0 || folder == nullptr ||
        !tracee.read(tracee.argument(1), entries.data(), entries.size()))
      return result;
    entries = result != 0 ? without_deleted(*folder, entries)
                          : next_new_entries(*folder, backing, view.cursors[key],
                                             static_cast<unsigned>(tracee.argument(2)));
    // An empty answer would end the listing.
    if (entries.empty()) return result != 0 ? Tracee::kAgain : 0L;
    return tracee.write(tracee.argument(1), entries.data(), entries.size())
               ? static_cast<long>(entries.size())
               : -EFAULT;
  });
}

}  // namespace pinscope::sandbox
