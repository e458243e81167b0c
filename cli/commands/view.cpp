// The viewer is a program of its own, so that nothing else needs its libraries.

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <cstring>

#include "analyzer/import/input.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/typed_values.h"
#include "cli/user_error.h"
#include "text/words.h"

namespace pinscope::cli {
namespace {

std::array<std::string, 2> parse_window_size(const std::string& typed) {
  constexpr int kSmallest = 480;
  constexpr int kLargest = 4096;
  std::string text = lower_case(typed);
  if (const std::size_t times = text.find("×"); times != std::string::npos)
    text.replace(times, std::strlen("×"), "x");
  const std::size_t cross = text.find('x');
  std::array<std::string, 2> sides = {text.substr(0, cross),
                                      cross == std::string::npos ? "" : text.substr(cross + 1)};
  for (std::string& side : sides) {
    side = trimmed(side);
    int pixels = 0;
    const char* end = side.data() + side.size();
    if (std::from_chars(side.data(), end, pixels).ptr != end || pixels < kSmallest ||
        pixels > kLargest) {
      throw UserError(
          fmt::format("--size takes a width and a height from {} to {}, as in 1600x1000, not '{}'",
                      kSmallest, kLargest, typed));
    }
  }
  return sides;
}

}  // namespace

int view_command(const ViewOptions& options) {
  const auto [width, height] = parse_window_size(options.size);
  if (options.screenshot && (options.screenshot->empty() || options.screenshot == "-"))
    throw UserError("--screenshot takes the name of a file");
  // A slip in a path is named before a window opens, or before the lack of a display is.
  for (const std::optional<std::string>& trace : {std::optional(options.trace), options.compare}) {
    if (trace) analyzer::check_is_readable(*trace);
  }
  check_outputs({options.trace, options.compare}, {{"--screenshot", options.screenshot}});
  const std::string program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("pinscope-view");
  const std::string scale = options.scale ? fmt::to_string(*options.scale) : "";
  execl(program.c_str(), program.c_str(), options.trace.c_str(),
        options.compare.value_or("").c_str(), options.screenshot.value_or("").c_str(),
        width.c_str(), height.c_str(), scale.c_str(), nullptr);
  throw UserError(
      fmt::format("cannot start the viewer, {}: {}; `pinscope report --html` needs none", program,
                  std::strerror(errno)));
}

}  // namespace pinscope::cli
