#include "cli/output.h"

#include <fmt/format.h>

#include <cstring>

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

void refuse_to_replace(const std::string& input, const std::string& output,
                       std::string_view option) {
  if (std::error_code error; std::filesystem::equivalent(input, output, error))
    throw UserError(fmt::format("{} names the input, which would be lost", option));
}

void say(std::string_view message) {
  write_to(stderr, fmt::format("pinscope: {}\n", printable(message)));
}

}  // namespace pinscope::cli
