#include "sandbox/changes.h"

#include <filesystem>

namespace pinscope::sandbox {
namespace {

using format::FileAction;

std::uint64_t files_made_in(const Overlay& overlay, const Node& node) {
  const std::optional<Status> status = status_of(node.backing);
  std::uint64_t files =
      status && !is_folder(status) && !is_within(node.backing, overlay.folders().kept) ? 1 : 0;
  for (const auto& [name, child] : node.children) files += files_made_in(overlay, *child);
  return files;
}

std::uint64_t real_files_in(const std::string& path) {
  constexpr std::uint64_t kMostCounted = 100'000;
  if (!is_folder(status_of(path))) return 1;
  std::uint64_t files = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(path, error), end;
       !error && entry != end && files < kMostCounted; entry.increment(error)) {
    files += is_folder(status_of(entry->path())) ? 0 : 1;
  }
  return files;
}

bool leads_only_to_downloads(const Overlay& overlay, const Node& node, const std::string& path) {
  return overlay.is_download(path) ||
         (!node.children.empty() && std::ranges::all_of(node.children, [&](const auto& child) {
           return leads_only_to_downloads(overlay, *child.second, path + "/" + child.first);
         }));
}

void add_changes(const Overlay& overlay, const Node& node, const std::string& path,
                 std::vector<Change>& changes) {
  if (node.name == "__pycache__" || overlay.is_scratch(path)) return;
  if (node.backing.empty() || node.backing == path) {
    for (const auto& [name, child] : node.children)
      add_changes(overlay, *child, std::string(path).append("/").append(name), changes);
    return;
  }
  const bool is_real = status_of(path).has_value();
  const std::uint64_t files = files_made_in(overlay, node);
  if (!status_of(node.backing)) {
    if (is_real) changes.push_back({FileAction::deleted, path, real_files_in(path)});
  } else if (is_real) {
    changes.push_back({FileAction::changed, path, files});
  } else if (leads_only_to_downloads(overlay, node, path) ||
             is_within(node.backing, overlay.folders().kept)) {
    if (files != 0) changes.push_back({FileAction::cached, path, files});
  } else {
    changes.push_back({FileAction::created, path, files});
  }
}

}  // namespace

std::vector<Change> changes_in(const Overlay& overlay) {
  std::vector<Change> changes;
  changes.reserve(overlay.refused.size());
  for (const std::string& path : overlay.refused) changes.push_back({FileAction::refused, path, 1});
  add_changes(overlay, overlay.root(), "", changes);
  std::ranges::stable_sort(changes, {}, [](const Change& change) {
    return std::pair(change.action == FileAction::cached, change.action == FileAction::created);
  });
  return changes;
}

}  // namespace pinscope::sandbox
