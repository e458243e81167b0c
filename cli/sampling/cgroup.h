// The memory cgroup that limits this process, in version 1 or 2.
#pragma once

#include <string>

#include "format/records.h"

namespace pinscope::cli {

class MemoryCgroup {
 public:
  // From the text of /proc/self/cgroup and /proc/self/mountinfo.
  MemoryCgroup(const std::string& memberships, const std::string& mounts);

  // Sets the sample's cgroup fields, where they can be read.
  void sample(format::HostSample& sample) const;

 private:
  bool is_version_2_ = false;
  std::string own_folder_;
  std::string limiting_folder_;  // the ancestor with the lowest limit, as a scheduler's job has
};

}  // namespace pinscope::cli
