#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace pinscope::viewer {

struct Options {
  std::filesystem::path folder;  // that has the fonts
  std::string trace;
  std::string compared;    // may be empty
  std::string screenshot;  // likewise
  int width = 1600;        // before scaling
  int height = 1000;
  std::optional<float> scale;
};

// Both throw an error whose message is one line for the user.
void run_window(const Options& options);
void take_screenshot(const Options& options);

}  // namespace pinscope::viewer
