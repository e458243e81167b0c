// Words and numbers, as people and their programs write them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/words.h"

namespace pinscope::trainer {

inline constexpr std::string_view kBlanks = " \t\r\n";

std::string_view trimmed(std::string_view text);

// The pieces between separators, without empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = kBlanks);

// These take all of the text or nothing. Fortran's 1.5D+02 is a number; so is "nan".
std::optional<double> to_number(std::string_view text);
std::optional<std::int64_t> to_integer(std::string_view text);
std::optional<bool> to_truth(std::string_view text);

// The name that `typed` is most likely a slip for, if any is close.
std::optional<std::string> nearest(std::string_view typed, std::span<const std::string> names);

// Cut short if it is long.
std::string in_quotes(std::string_view text);
std::string with_commas(std::int64_t number);

// Writes one line to standard error. Text from a file cannot steer the terminal through it.
void say(std::string_view line);

}  // namespace pinscope::trainer
