// Small pieces of text for a terminal.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace pinscope::cli {

// Text from a job stays text: control characters, direction overrides and bytes that are not UTF-8
// become '?'.
std::string printable(std::string_view text);

// Of printable text, in terminal columns.
std::size_t width_of(std::string_view text);
std::string cut_to(std::string_view text, std::size_t width);

std::string human_bytes(std::uint64_t bytes);
std::string human_seconds(double seconds);
std::string percent(double part, double whole);
std::string counted(std::uint64_t count, std::string_view one, std::string_view many = {});

// As a shell would need it typed.
std::string shell_quoted(std::string_view word);
std::string shell_command(std::span<const std::string> words);

}  // namespace pinscope::cli
