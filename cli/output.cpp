#include "cli/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "cli/terminal/text.h"
#include "cli/user_error.h"

namespace pinscope::cli {
namespace fs = std::filesystem;

void write_to(std::FILE* stream, std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!written && errno != EPIPE && stream != stderr) {
    throw UserError(fmt::format("cannot write the output: {}", std::strerror(errno)));
  }
}

void write_file(const std::string& path, std::string_view text) {
  if (path == "-") return write_to(stdout, text);
  std::error_code error;
  // Renaming over a device, a pipe or a link would replace that, not write to it.
  const fs::file_status status = fs::symlink_status(path, error);
  const bool in_place = fs::exists(status) && !fs::is_regular_file(status);
  const std::string target = in_place ? path : fmt::format("{}.{}.tmp", path, getpid());

  std::ofstream file(target, std::ios::binary);
  if (file) file << text;
  if (file) file.close();
  error = file ? std::error_code{} : std::error_code(errno, std::generic_category());
  if (!error && !in_place) fs::rename(target, path, error);
  if (!error) return;
  const std::string reason = error.message();
  if (!in_place) fs::remove(target, error);
  throw UserError(fmt::format("cannot write {}: {}", path, reason));
}

void say(std::string_view message) {
  write_to(stderr, fmt::format("pinscope: {}\n", printable(message)));
}

}  // namespace pinscope::cli
