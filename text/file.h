#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace pinscope {

// The old file stays until the new one is whole. Throws an error that is one line for the user.
inline void replace_file(const std::string& path, std::string_view text) {
  namespace fs = std::filesystem;
  std::error_code error;
  // Renaming over a device, a pipe or a link would replace that, not write to it.
  const fs::file_status status = fs::symlink_status(path, error);
  const bool in_place = fs::exists(status) && !fs::is_regular_file(status);
  const std::string target = in_place ? path : path + "." + std::to_string(getpid()) + ".tmp";

  std::ofstream file(target, std::ios::binary);
  if (file) file << text;
  if (file) file.close();
  error = file ? std::error_code{} : std::error_code(errno, std::generic_category());
  if (!error && !in_place) fs::rename(target, path, error);
  if (!error) return;
  const std::string reason = error.message();
  if (!in_place) fs::remove(target, error);
  throw std::runtime_error("cannot write " + path + ": " + reason);
}

}  // namespace pinscope
