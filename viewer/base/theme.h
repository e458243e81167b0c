// Fonts, colours and sizes.
#pragma once

#include <imgui.h>

#include <filesystem>

#include "analyzer/timeline/palette.h"

namespace pinscope::viewer {

constexpr ImU32 colour(analyzer::timeline::Rgb rgb, unsigned alpha = 255) {
  return IM_COL32(rgb >> 16 & 0xff, rgb >> 8 & 0xff, rgb & 0xff, alpha);
}

namespace ink {
inline constexpr ImU32 kBackground = colour(0x14161a);
inline constexpr ImU32 kPanel = colour(0x1b1e24);
inline constexpr ImU32 kRaised = colour(0x262a32);
inline constexpr ImU32 kHover = colour(0x313742);
inline constexpr ImU32 kChosen = colour(0x2f4468);
inline constexpr ImU32 kRule = colour(0x2d323b);
inline constexpr ImU32 kText = colour(0xe4e7ec);
inline constexpr ImU32 kDim = colour(0x98a0ad);
inline constexpr ImU32 kAccent = colour(0x82b4ff);
inline constexpr ImU32 kGood = colour(0x6fd6a8);
inline constexpr ImU32 kWarning = colour(0xf0b95a);
inline constexpr ImU32 kError = colour(0xff7d6b);
inline constexpr ImU32 kCompared = colour(0xff9bf0);
}  // namespace ink

// Black or white, whichever reads better on it.
ImU32 ink_on(ImU32 background);

enum class Face : std::uint8_t { plain, bold, mono, small, large };

// Creates the ImGui and ImPlot contexts, with the fonts in `folder`. Throws if they are missing.
void start_imgui(const std::filesystem::path& folder);
void set_scale(float scale);
float scale();
// A length that is given for a screen of 96 dots an inch.
float px(float length);

ImFont* font_of(Face face);
float size_of(Face face);

class WithFace {
 public:
  explicit WithFace(Face face);
  ~WithFace() { ImGui::PopFont(); }
  WithFace(const WithFace&) = delete;
  WithFace& operator=(const WithFace&) = delete;
};

}  // namespace pinscope::viewer
