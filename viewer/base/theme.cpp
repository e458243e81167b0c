#include "viewer/base/theme.h"

#include <implot.h>

#include <cmath>
#include <fstream>
#include <sstream>

namespace pinscope::viewer {
namespace {

// By Face.
constexpr std::array<float, 5> kFaceSizes = {18, 18, 16.5, 15.5, 38};
std::array<ImFont*, kFaceSizes.size()> fonts;
float current_scale = 1;

// For Chinese, Japanese and Korean names, where Debian, Fedora and Arch keep such a font.
std::string read_fallback_font() {
  for (const char* name :
       {"opentype/noto/NotoSansCJK-Regular.ttc", "google-noto-cjk/NotoSansCJK-Regular.ttc",
        "noto-cjk/NotoSansCJK-Regular.ttc", "truetype/droid/DroidSansFallbackFull.ttf"}) {
    std::ostringstream bytes;
    if (bytes << std::ifstream(std::string("/usr/share/fonts/") + name, std::ios::binary).rdbuf())
      return std::move(bytes).str();
  }
  return {};
}

ImFont* load_font(const std::filesystem::path& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error))
    throw std::runtime_error("the viewer's font is missing: " + path.string());
  ImFontAtlas& atlas = *ImGui::GetIO().Fonts;
  ImFont* font = atlas.AddFontFromFileTTF(path.c_str());
  static std::string fallback = read_fallback_font();
  if (!fallback.empty()) {
    ImFontConfig merged;
    merged.MergeMode = true;
    merged.FontDataOwnedByAtlas = false;
    atlas.AddFontFromMemoryTTF(fallback.data(), static_cast<int>(fallback.size()), 0, &merged);
  }
  return font;
}

void set_colours(ImGuiStyle& style) {
  const auto set = [&](ImU32 value, std::initializer_list<ImGuiCol> places) {
    for (const ImGuiCol place : places) style.Colors[place] = ImGui::ColorConvertU32ToFloat4(value);
  };
  set(0, {ImGuiCol_ChildBg, ImGuiCol_ScrollbarBg, ImGuiCol_TableRowBg});
  set(ink::kBackground, {ImGuiCol_WindowBg});
  set(ink::kPanel, {ImGuiCol_TableHeaderBg});
  set(ink::kRaised, {ImGuiCol_PopupBg, ImGuiCol_FrameBg, ImGuiCol_Button, ImGuiCol_HeaderHovered});
  set(ink::kHover, {ImGuiCol_FrameBgHovered, ImGuiCol_FrameBgActive, ImGuiCol_ButtonHovered});
  set(ink::kChosen,
      {ImGuiCol_ButtonActive, ImGuiCol_Header, ImGuiCol_HeaderActive, ImGuiCol_TextSelectedBg});
  set(ink::kRule, {ImGuiCol_Separator, ImGuiCol_TableBorderLight, ImGuiCol_TableBorderStrong});
  set(colour(0x454c59), {ImGuiCol_Border, ImGuiCol_ScrollbarGrab});
  set(colour(0xffffff, 5), {ImGuiCol_TableRowBgAlt});
  set(colour(0x000000, 150), {ImGuiCol_ModalWindowDimBg});
  set(ink::kText, {ImGuiCol_Text});
  set(ink::kDim, {ImGuiCol_TextDisabled});
  set(ink::kAccent, {ImGuiCol_CheckMark, ImGuiCol_PlotHistogram});
}

}  // namespace

ImU32 ink_on(ImU32 background) {
  const ImVec4 c = ImGui::ColorConvertU32ToFloat4(background);
  return 0.3F * c.x + 0.59F * c.y + 0.11F * c.z > 0.5F ? colour(0x101216) : colour(0xffffff);
}

void start_imgui(const std::filesystem::path& folder) {
  IMGUI_CHECKVERSION();
  ImGui::CreateContext();
  ImPlot::CreateContext();
  ImGui::GetIO().IniFilename = nullptr;
  ImFont* plain = load_font(folder / "IBMPlexSans-Text.ttf");
  ImFont* bold = load_font(folder / "IBMPlexSans-SemiBold.ttf");
  fonts = {plain, bold, load_font(folder / "SourceCodePro-Regular.ttf"), plain, bold};
  set_scale(1);

  ImPlotStyle& plots = ImPlot::GetStyle();
  plots.PlotPadding = plots.PlotMinSize = {0, 0};
  plots.PlotBorderSize = 0;
  plots.Colors[ImPlotCol_PlotBg] = {0, 0, 0, 0};
  plots.Colors[ImPlotCol_AxisGrid] = ImGui::ColorConvertU32ToFloat4(ink::kRule);
}

void set_scale(float scale) {
  current_scale = scale;
  ImGuiStyle style;
  style.WindowPadding = {12, 10};
  style.FramePadding = {9, 3};
  style.ItemSpacing = {8, 4};
  style.CellPadding = {6, 2};
  style.ScrollbarSize = 10;
  style.FrameRounding = style.ScrollbarRounding = 4;
  style.PopupRounding = style.WindowRounding = 6;
  style.ScaleAllSizes(scale);
  style.FontSizeBase = kFaceSizes[0];
  style.FontScaleDpi = scale;
  set_colours(style);
  ImGui::GetStyle() = style;
}

float scale() { return current_scale; }
float px(float length) { return std::round(length * current_scale); }
ImFont* font_of(Face face) { return fonts[analyzer::index(face)]; }
float size_of(Face face) { return px(kFaceSizes[analyzer::index(face)]); }

WithFace::WithFace(Face face) { ImGui::PushFont(font_of(face), kFaceSizes[analyzer::index(face)]); }

}  // namespace pinscope::viewer
