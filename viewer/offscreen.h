// Draws ImGui's triangles into memory, so that a screenshot needs neither a display nor OpenGL.
#pragma once

#include <imgui.h>

#include <cstdint>
#include <vector>

namespace pinscope::viewer {

// Stands in for a window of that size, after start_imgui().
void start_offscreen(int width, int height);

// Red, green and blue, row by row.
std::vector<std::uint8_t> rasterise(const ImDrawData& frame);

}  // namespace pinscope::viewer
