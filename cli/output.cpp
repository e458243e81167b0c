#include "cli/output.h"

#include <fmt/format.h>

#include <cstring>
#include <map>

#include "cli/terminal/text.h"
#include "cli/user_error.h"
#include "text/file.h"

namespace pinscope::cli {

void write_to(std::FILE* stream, std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!written && errno != EPIPE && stream != stderr) {
    throw UserError(fmt::format("cannot write the output: {}", std::strerror(errno)));
  }
}

void write_file(const std::string& path, std::string_view text) {
  if (path == "-") return write_to(stdout, text);
  replace_file(path, text);
}

void append_to_file(const std::string& path, std::string_view text) {
  if (path == "-") return write_to(stdout, text);
  std::ofstream file(path, std::ios::binary | std::ios::app | std::ios::ate);
  // What is there may end in the middle of a line or a table.
  if (file.tellp() > 0) file << "\n\n";
  if (!(file << text).flush())
    throw UserError(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

void check_outputs(std::initializer_list<std::optional<std::string>> inputs,
                   std::initializer_list<Output> outputs) {
  namespace fs = std::filesystem;
  std::map<fs::path, std::string_view> taken;
  for (const auto& [option, path] : outputs) {
    std::error_code error;
    if (!path || *path == "-" || fs::is_other(*path, error)) continue;
    const fs::path file = fs::weakly_canonical(fs::absolute(*path, error), error);
    for (const std::optional<std::string>& input : inputs) {
      if (input && fs::equivalent(*input, file, error))
        throw UserError(fmt::format("{} names the input, which would be lost", option));
      for (fs::path folder = file.parent_path(); input && folder.has_relative_path();
           folder = folder.parent_path()) {
        if (fs::equivalent(*input, folder, error))
          throw UserError(
              fmt::format("{} names a file inside the trace; name one outside it", option));
      }
    }
    if (const auto [other, is_new] = taken.emplace(file, option); !is_new)
      throw UserError(fmt::format("{} and {} cannot both go to {}", other->second, option, *path));
  }
}

void say(std::string_view message) {
  write_to(stderr, fmt::format("pinscope: {}\n", printable(message)));
}

}  // namespace pinscope::cli
