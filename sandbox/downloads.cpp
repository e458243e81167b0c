#include "sandbox/downloads.h"

#include <unistd.h>

#include <filesystem>

namespace pinscope::sandbox {
namespace {

namespace fs = std::filesystem;

void show_below(Overlay& overlay, const std::string& folder) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(overlay.folders().kept + folder, error)) {
    const std::string path = folder + "/" + entry.path().filename().string();
    const std::optional<Status> real = status_of(path);
    if (is_folder(real)) {
      show_below(overlay, path);
    } else if (real) {
      // A real run has downloaded it since.
      fs::remove_all(entry.path(), error);
    } else {
      overlay.attach(path, entry.path());
    }
  }
}

void keep_below(const Overlay& overlay, const Node& node, const std::string& path) {
  for (const auto& [name, child] : node.children)
    keep_below(overlay, *child, std::string(path).append("/").append(name));
  if (!overlay.is_scratch(node.backing) || !overlay.is_download(path) || status_of(path)) return;
  const std::optional<Status> status = status_of(node.backing);
  if (!status || (!S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode))) return;
  const fs::path place = overlay.folders().kept + path;
  std::error_code error;
  fs::create_directories(place.parent_path(), error);
  fs::rename(node.backing, place, error);
  if (error != std::errc::cross_device_link) return;
  // Another dry run must never see half of it.
  const fs::path copy = overlay.folders().cache_scratch + "/copy";
  fs::copy(node.backing, copy, fs::copy_options::copy_symlinks, error);
  if (!error) fs::rename(copy, place, error);
  fs::remove(copy, error);
}

using Place = std::pair<const char*, const char*>;  // a variable, and a folder below its value

std::vector<std::string> folders_at(std::initializer_list<Place> places) {
  std::vector<std::string> folders;
  std::error_code error;
  const std::string here = fs::current_path(error);
  for (const auto& [variable, below] : places) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    std::string folder = fs::weakly_canonical(fs::absolute(std::string(value) + below), error);
    if (folder.ends_with('/')) folder.pop_back();
    // One that the job runs in has its results too.
    if (!error && !is_within(here, folder)) folders.push_back(folder);
  }
  return folders;
}

}  // namespace

std::vector<std::string> hub_folders() {
  return folders_at({{"HF_HUB_CACHE", ""},
                     {"HF_HOME", "/hub"},
                     {"TORCH_HOME", "/hub"},
                     {"XDG_CACHE_HOME", "/huggingface/hub"},
                     {"XDG_CACHE_HOME", "/torch/hub"},
                     {"HOME", "/.cache/huggingface/hub"},
                     {"HOME", "/.cache/torch/hub"}});
}

std::vector<std::string> cache_folders() {
  return folders_at({{"XDG_CACHE_HOME", ""},
                     {"HOME", "/.cache"},
                     {"HF_HOME", ""},
                     {"HF_DATASETS_CACHE", ""},
                     {"TORCH_HOME", ""}});
}

void show_kept_downloads(Overlay& overlay) { show_below(overlay, ""); }

void keep_downloads(const Overlay& overlay) { keep_below(overlay, overlay.root(), ""); }

}  // namespace pinscope::sandbox
