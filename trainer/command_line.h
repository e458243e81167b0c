#pragma once

#include <span>
#include <string>
#include <vector>

namespace pinscope::trainer {

struct CommandLine {
  enum class Task { train, describe, predict, write_data, help, version };

  Task task = Task::train;
  std::string config_path;
  std::vector<std::string> overrides;
  std::string output;  // of predict and write_data
};

// Throws InputError.
CommandLine parse_command_line(std::span<char*> arguments);

std::string help_text();

}  // namespace pinscope::trainer
