#include "trainer/command_line.h"

#include <algorithm>
#include <filesystem>

#include "trainer/base/error.h"
#include "trainer/base/text.h"
#include "trainer/config/keys.h"

namespace pinscope::trainer {

CommandLine parse_command_line(std::span<char*> arguments) {
  using Task = CommandLine::Task;
  // In the order of Task.
  const std::vector<std::string> options = {"--describe", "--predict", "--write-data", "--help",
                                            "--version"};
  CommandLine line;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string word = arguments[at];
    const std::size_t equals = word.find('=');
    const std::string name = word == "-h" ? "--help" : word.substr(0, equals);
    if (!word.starts_with('-')) {
      std::error_code ignored;
      const bool is_file = equals == std::string::npos || std::filesystem::exists(word, ignored);
      (line.config_path.empty() && is_file ? line.config_path : line.overrides.emplace_back()) =
          word;
      continue;
    }
    const auto option = std::ranges::find(options, name);
    if (option == options.end()) {
      if (const auto near = nearest(name, options)) {
        throw InputError("unknown option {}; did you mean {}?", in_quotes(name), *near);
      }
      const std::string key =
          known_key(name.substr(std::min(name.find_first_not_of('-'), name.size())));
      throw InputError("unknown option {}; write {}=VALUE, with no dashes", in_quotes(name), key);
    }
    const auto task = static_cast<Task>(option - options.begin() + 1);
    if (task == Task::help || task == Task::version) return {task};
    if (line.task != Task::train)
      throw InputError("give only one of --describe, --predict and --write-data");
    line.task = task;
    if (task == Task::describe) continue;
    line.output = equals != std::string::npos ? word.substr(equals + 1)
                  : ++at < arguments.size()   ? arguments[at]
                                              : "";
    if (line.output.empty()) throw InputError("{} needs a file to write", name);
  }
  if (line.config_path.empty()) {
    throw InputError("usage: pinscope-train CONFIG.yaml [KEY=VALUE]...; --help says more");
  }
  return line;
}

std::string help_text() {
  return R"(Trains an equivariant interatomic potential on energies, forces and stresses.

usage: pinscope-train CONFIG.yaml [KEY=VALUE]... [OPTION]

  pinscope-train samples/water.yaml train.steps=200 train.checkpoint=water.safetensors
  torchrun --no-python --nproc-per-node 2 pinscope-train samples/water.yaml
  pinscope run --dry-run=a100-40gb -- pinscope-train samples/water-1536.yaml

In place of training:
  --describe         print the data's counts of structures, atoms and edges, as JSON
  --predict FILE     write the data as extended XYZ, labelled by the model in train.checkpoint
  --write-data FILE  write the data as extended XYZ, with its own labels
  --help, --version

Keys, with their defaults:
)" + describe_keys();
}

}  // namespace pinscope::trainer
