// Small pieces of the interface. Text is never taken as a format or as an ImGui label.
#pragma once

#include <fmt/format.h>

#include <span>
#include <string>

#include "analyzer/model/quantities.h"
#include "viewer/base/theme.h"

namespace pinscope::viewer {

using analyzer::counted;
using analyzer::human_bytes;
using analyzer::index;

struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  ImVec2 min() const { return {left, top}; }
  ImVec2 max() const { return {right, bottom}; }
  bool has(ImVec2 at) const { return at.x >= left && at.x < right && at.y >= top && at.y < bottom; }
};

// At a place of the screen, in the current window.
void fill(const Box& box, ImU32 paint, float rounding = 0);
void outline(const Box& box, ImU32 paint, float thickness = 1);
float width_of(std::string_view text, Face face);
void write(ImVec2 at, std::string_view text, ImU32 paint, Face face);
// Centred from top to bottom, and cut with an ellipsis. `across` is 0 for left and 1 for right.
void write_in(const Box& box, std::string_view text, ImU32 paint, Face face, float across = 0);

// In the flow of the current window.
void label(std::string_view text, ImU32 paint = ink::kText, Face face = Face::plain);
void paragraph(std::string_view text, ImU32 paint = ink::kText, Face face = Face::plain);
// Takes the rest of the line or of the cell, and is cut to fit it.
void cell(std::string_view text, ImU32 paint = ink::kText, Face face = Face::plain,
          float across = 0);
// As cell(), but a long path loses its start and keeps its line.
void place_cell(std::string_view place);
void swatch(ImU32 paint);
void badge(std::string_view text, ImU32 paint);
void gap(float height);
// A swatch, a name and a figure at the right.
void legend_row(ImU32 paint, std::string_view name, std::string_view figure,
                std::string_view share = {});
// Begins a table's row that can be clicked as a whole, and leaves the cursor in its first cell.
bool selectable_row(int id, bool is_selected, std::string_view name = "row");

// `name` is ours, and is what the probe calls it.
bool button(const std::string& name, std::string_view text, bool is_on = false);
bool tab(const std::string& name, std::string_view text, bool is_on);

// A row of buttons, of which one is on.
template <class Enum>
bool choice(const std::string& name, std::span<const std::string_view> options, Enum& chosen) {
  const Enum before = chosen;
  for (std::size_t i = 0; i < options.size(); ++i) {
    if (i != 0) ImGui::SameLine(0, px(2));
    if (button(fmt::format("{} {}", name, options[i]), options[i], index(before) == i))
      chosen = static_cast<Enum>(i);
  }
  return chosen != before;
}

// A child window at a place of its own. Its contents are drawn while it lives.
class Pane {
 public:
  Pane(const char* id, const Box& box, ImVec2 padding = {}, ImGuiWindowFlags flags = 0);
  ~Pane() { ImGui::EndChild(); }
  Pane(const Pane&) = delete;
  Pane& operator=(const Pane&) = delete;
};

// Since the left button was last pressed, up to and with its release.
bool has_been_dragged();

// What is left of the current window.
Box remaining_box();

// Draws a rule that can be dragged, and returns how far it was.
float splitter(const char* id, const Box& box);

}  // namespace pinscope::viewer
