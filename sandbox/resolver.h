// Follows a path through the job's view, link by link, as the kernel would through the real one.
#pragma once

#include <unordered_set>

#include "sandbox/overlay.h"
#include "sandbox/tracee.h"

namespace pinscope::sandbox {

struct Resolved {
  int error = 0;  // on the way to its folder
  std::string path;
  std::string backing;
  std::optional<Status> status;  // none if it does not exist, or is a real file that is only read
  bool is_diverted = false;      // the kernel would have found something else
  bool is_special = false;       // in /proc, where the kernel is left to find it
  bool wants_folder = false;     // it ends in a slash or a dot
};

enum class Intent : std::uint8_t { read, change };

class Resolver {
 public:
  explicit Resolver(const Overlay& overlay) : overlay_(overlay) {}

  // `folder` is the descriptor that a relative path starts from.
  Resolved resolve(const Tracee& tracee, int folder, const std::string& path, bool follows_link,
                   Intent intent);

 private:
  std::optional<Status> look_at(const std::string& backing, bool is_on_the_way, Intent intent);

  const Overlay& overlay_;
  // An import asks for thousands of files in the same few folders.
  std::unordered_set<std::string> known_folders_;
};

}  // namespace pinscope::sandbox
