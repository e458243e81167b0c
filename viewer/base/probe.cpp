#include "viewer/base/probe.h"

#include <fstream>

namespace pinscope::viewer::probe {
namespace {

const char* const kProbeFile = std::getenv("PINSCOPE_VIEW_PROBE");
std::string lines;

}  // namespace

bool is_on() { return kProbeFile != nullptr; }

void add(std::string_view name, std::string_view value) {
  lines += fmt::format("{}\t{}\n", name, value);
}

void place(std::string_view name, const Box& box) {
  if (!is_on()) return;
  add(fmt::format("at {}", name),
      fmt::format("{} {} {} {}", box.left, box.top, box.right, box.bottom));
}

void forget_frame() { lines.clear(); }

void publish_frame() {
  if (!is_on()) return;
  const std::string temporary = std::string(kProbeFile) + ".new";
  std::ofstream(temporary) << lines;
  std::rename(temporary.c_str(), kProbeFile);
}

}  // namespace pinscope::viewer::probe
