#pragma once

#include <cstdio>
#include <optional>
#include <string>

namespace pinscope::cli {

// A reader that has closed its pipe has seen enough, which is no error. Others throw UserError.
void write_to(std::FILE* stream, std::string_view text);

// "-" is standard output. A file is replaced only once its new contents are whole.
void write_file(const std::string& path, std::string_view text);

// Adds to what the file has. "-" is standard output.
void append_to_file(const std::string& path, std::string_view text);

struct Output {
  std::string_view option;
  std::optional<std::string> path;
};

// Throws UserError if an output is one of the inputs, lies inside one, or is named twice.
void check_outputs(std::initializer_list<std::optional<std::string>> inputs,
                   std::initializer_list<Output> outputs);

// One line on standard error, as "pinscope: ...".
void say(std::string_view message);

}  // namespace pinscope::cli
