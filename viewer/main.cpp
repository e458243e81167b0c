// `pinscope view` checks what the user typed, and becomes this program.

#include <fmt/format.h>

#include "text/printable.h"
#include "viewer/options.h"

int main(int argc, char** argv) {
  using namespace pinscope::viewer;
  constexpr int kBadInput = 2;
  try {
    if (argc != 7) throw std::runtime_error("this is a part of pinscope; run: pinscope view TRACE");
    Options options = {
        std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/pinscope/viewer",
        argv[1],
        argv[2],
        argv[3],
        std::stoi(argv[4]),
        std::stoi(argv[5])};
    if (*argv[6] != '\0') options.scale = std::stof(argv[6]);
    (options.screenshot.empty() ? run_window : take_screenshot)(options);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "pinscope: {}\n", pinscope::printable(error.what()));
    return kBadInput;
  }
}
