#include "trainer/data/staging.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>
#include <filesystem>
#include <vector>

#include "trainer/base/error.h"
#include "trainer/base/files.h"
#include "trainer/base/text.h"

namespace pinscope::trainer {

std::string staged_copy(const std::string& path, const std::string& folder) {
  namespace fs = std::filesystem;
  const Descriptor original = open_to_read(path);
  const std::string identity =
      fmt::format("{} {} {}", fs::canonical(path).string(), fs::file_size(path),
                  fs::last_write_time(path).time_since_epoch().count());
  std::string copy =
      fs::path(folder) / fmt::format("{:016x}-{}", std::hash<std::string>{}(identity),
                                     fs::path(path).filename().string());
  make_folder_of(copy);
  // One rank copies while the others wait. Where locks do not work, each makes a whole copy.
  const Descriptor turn(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  flock(turn.get(), LOCK_EX);
  if (fs::exists(copy) && fs::file_size(copy) == fs::file_size(path)) return copy;

  say(fmt::format("copying {} to {}", path, copy));
  AtomicFile file(copy);
  std::vector<char> piece(4 << 20);
  while (const ssize_t bytes =
             TEMP_FAILURE_RETRY(read(original.get(), piece.data(), piece.size()))) {
    if (bytes < 0) throw InputError("cannot read {}: {}", path, std::strerror(errno));
    file.write({piece.data(), static_cast<std::size_t>(bytes)});
  }
  file.commit();
  return copy;
}

}  // namespace pinscope::trainer
