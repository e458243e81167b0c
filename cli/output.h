#pragma once

#include <cstdio>
#include <string>

namespace pinscope::cli {

// A reader that has closed its pipe has seen enough, which is no error. Others throw UserError.
void write_to(std::FILE* stream, std::string_view text);

// "-" is standard output. A file is replaced only once its new contents are whole.
void write_file(const std::string& path, std::string_view text);

// Throws UserError if the option's file is the input.
void refuse_to_replace(const std::string& input, const std::string& output,
                       std::string_view option);

// One line on standard error, as "pinscope: ...".
void say(std::string_view message);

}  // namespace pinscope::cli
