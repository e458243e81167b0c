// Paths here are absolute, with no dots, links or trailing slash. The root is the empty string.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace pinscope::sandbox {

using Status = struct stat;

inline const char* c_path(const std::string& path) { return path.empty() ? "/" : path.c_str(); }

inline std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

inline std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

inline bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

inline bool is_within_any(std::string_view path, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders,
                             [&](const std::string& each) { return is_within(path, each); });
}

// Of a link itself.
inline std::optional<Status> status_of(const std::string& path) {
  Status status = {};
  return lstat(c_path(path), &status) == 0 ? std::optional(status) : std::nullopt;
}

inline bool is_folder(const std::optional<Status>& status) {
  return status && S_ISDIR(status->st_mode);
}

}  // namespace pinscope::sandbox
