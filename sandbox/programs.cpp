// Starting a program. The kernel would give a script's interpreter the path of its backing, where
// nothing that lies beside the script is found, so the interpreter is started here instead.

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <regex>

#include "sandbox/system_calls.h"

namespace pinscope::sandbox {
namespace {

// The interpreter and its one argument, if any. Empty unless this is a script that can be run.
std::vector<std::string> interpreter_of(const std::string& backing) {
  constexpr std::size_t kLongestLine = 256;
  static const std::regex kShebang(R"(^#![ \t]*([^ \t\n]+)[ \t]*([^\n]*?)[ \t]*\n)");
  if (!S_ISREG(status_of(backing).value_or(Status{}).st_mode) || access(backing.c_str(), X_OK) != 0)
    return {};
  std::string start(kLongestLine, '\n');
  std::ifstream(backing).read(start.data(), std::ssize(start));
  std::smatch line;
  if (!std::regex_search(start, line, kShebang)) return {};
  if (line[2].length() == 0) return {line[1]};
  return {line[1], line[2]};
}

// The addresses of all but the program's name, and the null that ends them.
void add_arguments(const Tracee& tracee, std::vector<std::uint64_t>& addresses) {
  std::uint64_t address = 0;
  for (std::size_t i = 0;
       tracee.read(tracee.argument(1) + i * sizeof address, &address, sizeof address) &&
       address != 0;
       ++i) {
    if (i != 0) addresses.push_back(address);
  }
  addresses.push_back(0);
}

}  // namespace

void start_program(const Call& call) {
  Tracee& tracee = call.tracee;
  const std::optional<Resolved> file = call.resolve(call.kind.first, true, Intent::read);
  if (!file) return;
  const std::vector<std::string> words =
      file->error == 0 ? interpreter_of(file->backing) : std::vector<std::string>();
  if (words.empty()) return call.lead_to(call.kind.first, *file);
  const Resolved interpreter =
      call.view.resolver.resolve(tracee, AT_FDCWD, words.front(), true, Intent::read);
  if (!file->is_diverted && !interpreter.is_diverted) return;
  if (interpreter.error != 0) return tracee.fail(interpreter.error);

  std::vector<std::uint64_t> addresses;
  addresses.reserve(words.size());
  for (const std::string& word : words) addresses.push_back(tracee.push(word));
  addresses.push_back(tracee.argument(0));
  add_arguments(tracee, addresses);
  tracee.pass(1,
              {reinterpret_cast<const char*>(addresses.data()), std::span(addresses).size_bytes()});
  tracee.pass_path(0, interpreter.is_diverted ? interpreter.backing : words.front());
}

}  // namespace pinscope::sandbox
