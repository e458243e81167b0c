#include "cli/launch/trace_destination.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "cli/user_error.h"
#include "format/trace_folder.h"

namespace pinscope::cli {
namespace fs = std::filesystem;

fs::path default_trace_path(const std::vector<std::string>& command) {
  const auto script = std::ranges::find_if(command, [](const std::string& word) {
    return word.ends_with(".py") && word.find_first_of(" \n=") == std::string::npos;
  });
  std::string name = fs::path(script != command.end() ? *script : command.front()).stem();
  if (name.empty() || name.front() == '-' || name.front() == '.') name = "job";

  const std::time_t now = std::time(nullptr);
  std::array<char, 32> stamp = {};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", std::localtime(&now));
  for (int attempt = 1;; ++attempt) {
    fs::path path = fmt::format("{}-{}{}.pinscope", name, stamp.data(),
                                attempt == 1 ? "" : fmt::format("-{}", attempt));
    // Making it is what claims it, against another run that starts in the same second.
    std::error_code error;
    if (fs::create_directory(path, error) || (error && error != std::errc::file_exists))
      return path;
  }
}

fs::path trace_path_for(const std::string& run_id) {
  std::string name = run_id;
  std::ranges::replace(name, '/', '_');
  return "run-" + name + ".pinscope";
}

void create_trace_folder(const fs::path& folder) {
  std::error_code error;
  const fs::file_status status = fs::status(folder, error);
  if (fs::exists(status) && !fs::is_directory(status)) {
    throw UserError(fmt::format("{} is a file; a trace needs a new folder", folder.string()));
  }
  fs::create_directories(folder, error);
  if (error) throw UserError(fmt::format("cannot create {}: {}", folder.string(), error.message()));
}

void prepare_trace_folder(const fs::path& folder, bool replace) {
  create_trace_folder(folder);
  const auto is_not_the_lock = [](const fs::directory_entry& entry) {
    return entry.path().filename() != kLockName;
  };
  if (format::has_marker(folder)) {
    if (!replace) {
      throw UserError(
          fmt::format("{} holds an earlier trace; name another folder, or pass --force "
                      "to replace it",
                      folder.string()));
    }
    fs::remove(folder / kRunKeyName);
    for (const fs::path& stream : format::stream_paths(folder)) {
      fs::remove(format::past_path(stream));
      fs::remove(stream);
    }
    for (const fs::path& part : format::part_paths(folder)) {
      // Any file of the user's own stays, and with it the folder.
      std::error_code error;
      fs::remove_all(part / kFinishedName, error);
      fs::remove(part / format::kMarkerName, error);
      fs::remove(part / kBegunName, error);
      fs::remove(part, error);
    }
  } else if (std::any_of(fs::directory_iterator(folder), {}, is_not_the_lock)) {
    throw UserError(
        fmt::format("{} is not a trace and not empty, so it is left alone; name a new "
                    "folder",
                    folder.string()));
  }
  format::write_marker(folder);
}

}  // namespace pinscope::cli
