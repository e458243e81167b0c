#include "viewer/offscreen.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace pinscope::viewer {
namespace {

using Rgba = std::array<float, 4>;

Rgba channels_of(ImU32 packed) {
  const ImVec4 c = ImGui::ColorConvertU32ToFloat4(packed);
  return {c.x, c.y, c.z, c.w};
}

// Between the four nearest texels, as the GPU would.
Rgba sample(ImTextureData& texture, float u, float v) {
  const float x = u * texture.Width - 0.5F;
  const float y = v * texture.Height - 0.5F;
  Rgba sum = {};
  for (const int dy : {0, 1}) {
    for (const int dx : {0, 1}) {
      const float column = std::floor(x) + dx;
      const float row = std::floor(y) + dy;
      const float weight = (1 - std::abs(x - column)) * (1 - std::abs(y - row)) / 255;
      const auto* texel = static_cast<const std::uint8_t*>(
          texture.GetPixelsAt(std::clamp<int>(column, 0, texture.Width - 1),
                              std::clamp<int>(row, 0, texture.Height - 1)));
      for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += weight * texel[i];
    }
  }
  return sum;
}

// Twice the signed area of a, b and the point. In double it is exact enough for shared edges.
double side_of(ImVec2 a, ImVec2 b, double x, double y) {
  return (a.x - x) * (b.y - y) - (a.y - y) * (b.x - x);
}

struct Canvas {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(std::size_t{3} * width * height);

  void draw(std::array<ImDrawVert, 3> corners, const ImVec4& clip, ImTextureData& texture) {
    auto& [a, b, c] = corners;
    const double area = std::abs(side_of(a.pos, b.pos, c.pos.x, c.pos.y));
    if (area == 0) return;
    if (side_of(a.pos, b.pos, c.pos.x, c.pos.y) < 0) std::swap(b, c);
    const auto [least_x, most_x] = std::minmax({a.pos.x, b.pos.x, c.pos.x});
    const auto [least_y, most_y] = std::minmax({a.pos.y, b.pos.y, c.pos.y});
    const auto left = static_cast<int>(std::max({least_x, clip.x, 0.0F}));
    const auto top = static_cast<int>(std::max({least_y, clip.y, 0.0F}));
    const auto right = static_cast<int>(std::min<float>({std::ceil(most_x), clip.z, 1.0F * width}));
    const auto bottom =
        static_cast<int>(std::min<float>({std::ceil(most_y), clip.w, 1.0F * height}));
    const std::array tints = {channels_of(a.col), channels_of(b.col), channels_of(c.col)};
    const bool is_plain =
        a.uv.x == b.uv.x && a.uv.x == c.uv.x && a.uv.y == b.uv.y && a.uv.y == c.uv.y;
    Rgba texel = sample(texture, a.uv.x, a.uv.y);

    for (int y = top; y < bottom; ++y) {
      for (int x = left; x < right; ++x) {
        std::array<float, 3> share = {};
        bool is_inside = true;
        for (std::size_t i = 0; i < 3 && is_inside; ++i) {
          const ImVec2 from = corners[(i + 1) % 3].pos;
          const ImVec2 to = corners[(i + 2) % 3].pos;
          const double side = side_of(from, to, x + 0.5, y + 0.5);
          // A pixel on an edge belongs to one of the two triangles that share it.
          is_inside = side > 0 || (side == 0 && std::pair(from.y, to.x) > std::pair(to.y, from.x));
          share[i] = static_cast<float>(side / area);
        }
        if (!is_inside) continue;
        const auto mix = [&](float p, float q, float r) {
          return share[0] * p + share[1] * q + share[2] * r;
        };
        if (!is_plain)
          texel = sample(texture, mix(a.uv.x, b.uv.x, c.uv.x), mix(a.uv.y, b.uv.y, c.uv.y));
        const auto paint = [&](int i) {
          return texel[i] * mix(tints[0][i], tints[1][i], tints[2][i]);
        };
        const float alpha = paint(3);
        std::uint8_t* pixel = &pixels[std::size_t{3} * (y * width + x)];
        for (int i = 0; i < 3; ++i)
          pixel[i] =
              static_cast<std::uint8_t>(std::rint(255 * paint(i) * alpha + pixel[i] * (1 - alpha)));
      }
    }
  }
};

}  // namespace

void start_offscreen(int width, int height) {
  ImGuiIO& io = ImGui::GetIO();
  io.DisplaySize = {static_cast<float>(width), static_cast<float>(height)};
  io.BackendFlags |= ImGuiBackendFlags_RendererHasTextures | ImGuiBackendFlags_RendererHasVtxOffset;
}

std::vector<std::uint8_t> rasterise(const ImDrawData& frame) {
  Canvas canvas = {static_cast<int>(frame.DisplaySize.x), static_cast<int>(frame.DisplaySize.y)};
  for (const ImDrawList* list : frame.CmdLists) {
    for (const ImDrawCmd& command : list->CmdBuffer) {
      const auto corner = [&](unsigned i) {
        return list->VtxBuffer[command.VtxOffset + list->IdxBuffer[command.IdxOffset + i]];
      };
      for (unsigned i = 0; i < command.ElemCount; i += 3)
        canvas.draw({corner(i), corner(i + 1), corner(i + 2)}, command.ClipRect,
                    *command.TexRef._TexData);
    }
  }
  return std::move(canvas.pixels);
}

}  // namespace pinscope::viewer
