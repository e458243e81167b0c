#include "cli/sampling/cgroup.h"

#include <filesystem>
#include <iterator>
#include <vector>

#include "cli/sampling/proc_text.h"

namespace pinscope::cli {
namespace {

bool lists_memory(const std::string& names) {
  return ("," + names + ",").find(",memory,") != std::string::npos;
}

std::optional<std::uint64_t> limit_of(const std::string& folder, bool is_version_2) {
  const std::optional<std::uint64_t> limit =
      leading_number(read_text(folder + (is_version_2 ? "/memory.max" : "/memory.limit_in_bytes")));
  // Version 1 writes "no limit" as a huge number.
  return limit < std::uint64_t{1} << 62 ? limit : std::nullopt;
}

}  // namespace

MemoryCgroup::MemoryCgroup(const std::string& memberships, const std::string& mounts) {
  // Lines are "id:controllers:path". A version 1 memory controller is the one in force.
  std::string path;
  std::istringstream membership_lines(memberships);
  for (std::string line; std::getline(membership_lines, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (lists_memory(controllers) || (controllers.empty() && path.empty())) {
      path = line.substr(second + 1);
      is_version_2_ = controllers.empty();
    }
  }

  std::istringstream mount_lines(mounts);
  for (std::string line; !path.empty() && std::getline(mount_lines, line);) {
    std::istringstream words(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (is_version_2_ ? type != "cgroup2" : type != "cgroup" || !lists_memory(fields.back())) {
      continue;
    }
    // In a container, the mount may start part of the way down the hierarchy.
    const std::string root = fields[3] == "/" ? "" : fields[3];
    const std::string& mount = fields[4];
    own_folder_ = mount + (path.starts_with(root) && path != "/" ? path.substr(root.size()) : "");
    limiting_folder_ = own_folder_;
    std::optional<std::uint64_t> lowest;
    for (std::filesystem::path folder = own_folder_;
         folder.string().size() >= mount.size() && folder.has_relative_path();
         folder = folder.parent_path()) {
      const std::optional<std::uint64_t> limit = limit_of(folder, is_version_2_);
      if (limit && (!lowest || limit <= lowest)) {
        lowest = limit;
        limiting_folder_ = folder;
      }
    }
    return;
  }
}

void MemoryCgroup::sample(format::HostSample& sample) const {
  if (own_folder_.empty()) return;
  sample.cgroup_limit = limit_of(limiting_folder_, is_version_2_);
  sample.cgroup_usage = leading_number(
      read_text(limiting_folder_ + (is_version_2_ ? "/memory.current" : "/memory.usage_in_bytes")));
  sample.cgroup_oom_kills = keyed_number(
      read_text(own_folder_ + (is_version_2_ ? "/memory.events" : "/memory.oom_control")),
      "oom_kill ");
}

}  // namespace pinscope::cli
