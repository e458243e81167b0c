#include "dryrun/model/rendezvous.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>

namespace pinscope::dryrun {
namespace {

// Long enough for one rank to load a data set while the others wait.
constexpr std::chrono::minutes kPatience{5};
constexpr std::chrono::milliseconds kPollInterval{2};

bool wait_for_all(int file, std::vector<SplitChoice>& choices) {
  const auto bytes = static_cast<ssize_t>(choices.size() * sizeof(SplitChoice));
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (pread(file, choices.data(), bytes, 0) != bytes) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(kPollInterval);
  }
  return true;
}

}  // namespace

std::optional<std::vector<SplitChoice>> exchange_choices(std::uint64_t meeting, int ranks,
                                                         const SplitChoice& own) {
  const char* folder = std::getenv("PINSCOPE_DRY_RUN_MEETINGS");
  const std::string path = std::string(folder == nullptr || *folder == '\0' ? "/tmp" : folder) +
                           "/pinscope-dry-run-" + std::to_string(meeting);
  const int file = open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (file < 0) return std::nullopt;
  std::vector<SplitChoice> choices(ranks);
  const bool complete = write(file, &own, sizeof own) == sizeof own && wait_for_all(file, choices);
  // Once all have written, all have the file open.
  unlink(path.c_str());
  close(file);
  return complete ? std::optional(choices) : std::nullopt;
}

}  // namespace pinscope::dryrun
