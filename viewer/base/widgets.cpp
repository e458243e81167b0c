#include "viewer/base/widgets.h"

#include <cmath>

#include "text/utf8.h"
#include "viewer/base/probe.h"

namespace pinscope::viewer {
namespace {

Box last_item() {
  const ImVec2 min = ImGui::GetItemRectMin();
  const ImVec2 max = ImGui::GetItemRectMax();
  return {min.x, min.y, max.x, max.y};
}

Box take_room(float width, float height) {
  ImGui::Dummy({width, height});
  return last_item();
}

bool press(const std::string& name, std::string_view text) {
  const bool is_pressed = ImGui::InvisibleButton(
      name.c_str(), {width_of(text, Face::plain) + px(18), ImGui::GetFrameHeight()});
  probe::place(name, last_item());
  if (ImGui::IsItemHovered()) ImGui::SetMouseCursor(ImGuiMouseCursor_Hand);
  return is_pressed;
}

// ImGui's own wrapping also breaks after a full stop, as in "1.67 GiB".
std::string wrapped(std::string_view text, float room, Face face) {
  std::string lines;
  while (!text.empty()) {
    const char* end = nullptr;
    font_of(face)->CalcTextSizeA(size_of(face), room, 0, text.begin(), text.end(), &end);
    std::size_t length = std::max<std::size_t>(end - text.begin(), first_character(text).bytes);
    std::size_t space = length < text.size() ? text.rfind(' ', length) : std::string_view::npos;
    if (space != std::string_view::npos && space != 0 && text.substr(space).find("iB") == 2)
      space = text.rfind(' ', space - 1);
    if (space == std::string_view::npos && length < text.size())
      space = text.find_last_of("./(=", length - 1);
    if (space != std::string_view::npos && space != 0) length = space + 1;
    lines.append(text.substr(0, length)).append(length < text.size() ? "\n" : "");
    text.remove_prefix(length);
  }
  return lines;
}

}  // namespace

void fill(const Box& box, ImU32 paint, float rounding) {
  ImGui::GetWindowDrawList()->AddRectFilled(box.min(), box.max(), paint, rounding);
}

void outline(const Box& box, ImU32 paint, float thickness) {
  ImGui::GetWindowDrawList()->AddRect(box.min(), box.max(), paint, 0, 0, px(thickness));
}

float width_of(std::string_view text, Face face) {
  if (text.empty()) return 0;
  return font_of(face)->CalcTextSizeA(size_of(face), FLT_MAX, 0, text.begin(), text.end()).x;
}

void write(ImVec2 at, std::string_view text, ImU32 paint, Face face) {
  if (text.empty()) return;
  ImGui::GetWindowDrawList()->AddText(font_of(face), size_of(face),
                                      {std::round(at.x), std::round(at.y)}, paint, text.begin(),
                                      text.end());
}

void write_in(const Box& box, std::string_view text, ImU32 paint, Face face, float across) {
  if (text.empty()) return;
  const float y = std::floor(box.top + (box.height() - size_of(face)) / 2);
  const char* end = nullptr;
  const auto fit = [&](float room) {
    return font_of(face)->CalcTextSizeA(size_of(face), room, 0, text.begin(), text.end(), &end).x;
  };
  const float width = fit(box.width() + 1);
  if (end == text.end())
    return write({box.left + (box.width() - width) * across, y}, text, paint, face);
  fit(box.width() - width_of("…", face));
  if (end - text.begin() >= 2)
    write({box.left, y}, std::string(text.begin(), end) + "…", paint, face);
}

void label(std::string_view text, ImU32 paint, Face face) {
  const WithFace with(face);
  ImGui::PushStyleColor(ImGuiCol_Text, paint);
  ImGui::TextUnformatted(text.empty() ? "" : text.begin(), text.empty() ? nullptr : text.end());
  ImGui::PopStyleColor();
}

void paragraph(std::string_view text, ImU32 paint, Face face) {
  label(wrapped(text, ImGui::GetContentRegionAvail().x, face), paint, face);
}

void cell(std::string_view text, ImU32 paint, Face face, float across) {
  write_in(take_room(ImGui::GetContentRegionAvail().x, ImGui::GetTextLineHeight()), text, paint,
           face, across);
}

void place_cell(std::string_view place) {
  const float room = ImGui::GetContentRegionAvail().x;
  if (width_of(place, Face::plain) <= room) return cell(place, ink::kAccent);
  if (const std::size_t slash = place.rfind('/'); slash != std::string_view::npos)
    place.remove_prefix(slash + 1);
  if (width_of(place, Face::plain) <= room) return cell(place, ink::kAccent);
  while (!place.empty() && width_of(place, Face::plain) + width_of("…", Face::plain) > room)
    place.remove_prefix(first_character(place).bytes);
  cell(fmt::format("…{}", place), ink::kAccent);
}

void swatch(ImU32 paint) {
  const Box room = take_room(px(11), ImGui::GetTextLineHeight());
  const float top = std::round(room.top + (room.height() - px(11)) / 2);
  const Box box = {room.left, top, room.right, top + px(11)};
  fill(box, paint, px(2));
  ImGui::GetWindowDrawList()->AddRect(box.min(), box.max(), colour(0xffffff, 40), px(2));
  ImGui::SameLine(0, px(7));
}

void badge(std::string_view text, ImU32 paint) {
  const Box box = take_room(width_of(text, Face::small) + px(14), px(20));
  fill(box, (paint & ~IM_COL32_A_MASK) | IM_COL32(0, 0, 0, 38), px(4));
  write_in(box, text, paint, Face::small, 0.5);
}

void gap(float height) { ImGui::Dummy({0, px(height)}); }

void legend_row(ImU32 paint, std::string_view name, std::string_view figure,
                std::string_view share) {
  swatch(paint);
  Box box = take_room(ImGui::GetContentRegionAvail().x, ImGui::GetTextLineHeight());
  write_in(box, share, ink::kDim, Face::plain, 1);
  box.right -= px(46);
  write_in(box, figure, ink::kText, Face::plain, 1);
  box.right -= width_of(figure, Face::plain) + px(10);
  write_in(box, name, ink::kText, Face::plain);
}

bool selectable_row(int id, bool is_selected, std::string_view name) {
  ImGui::TableNextRow();
  ImGui::TableNextColumn();
  ImGui::PushID(id);
  const ImVec2 start = ImGui::GetCursorScreenPos();
  const bool is_clicked =
      ImGui::Selectable("##row", is_selected, ImGuiSelectableFlags_SpanAllColumns);
  probe::place(fmt::format("{} {}", name, id), last_item());
  ImGui::PopID();
  ImGui::SetCursorScreenPos(start);
  return is_clicked;
}

bool button(const std::string& name, std::string_view text, bool is_on) {
  const bool is_pressed = press(name, text);
  fill(last_item(),
       is_on                    ? ink::kChosen
       : ImGui::IsItemHovered() ? ink::kHover
                                : ink::kRaised,
       px(4));
  write_in(last_item(), text, is_on ? colour(0xffffff) : ink::kText, Face::plain, 0.5);
  return is_pressed;
}

bool tab(const std::string& name, std::string_view text, bool is_on) {
  const bool is_pressed = press(name, text);
  const Box box = last_item();
  write_in(box, text, is_on || ImGui::IsItemHovered() ? ink::kText : ink::kDim, Face::plain, 0.5);
  if (is_on)
    fill({box.left + px(6), box.bottom, box.right - px(6), box.bottom + px(2)}, ink::kAccent);
  return is_pressed;
}

Pane::Pane(const char* id, const Box& box, ImVec2 padding, ImGuiWindowFlags flags) {
  ImGui::SetCursorScreenPos(box.min());
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {px(padding.x), px(padding.y)});
  ImGui::BeginChild(id, {std::max(box.width(), 4.0F), std::max(box.height(), 4.0F)},
                    ImGuiChildFlags_AlwaysUseWindowPadding, flags);
  ImGui::PopStyleVar();
}

bool has_been_dragged() {
  const ImGuiIO& io = ImGui::GetIO();
  const float now =
      std::hypot(io.MousePos.x - io.MouseClickedPos[0].x, io.MousePos.y - io.MouseClickedPos[0].y);
  return std::max(now, std::sqrt(io.MouseDragMaxDistanceSqr[0])) >= px(5);
}

Box remaining_box() {
  const ImVec2 at = ImGui::GetCursorScreenPos();
  const ImVec2 room = ImGui::GetContentRegionAvail();
  return {at.x, at.y, at.x + room.x, at.y + room.y};
}

float splitter(const char* id, const Box& box) {
  const bool is_upright = box.height() > box.width();
  ImGui::SetCursorScreenPos(box.min());
  ImGui::InvisibleButton(id, {std::max(box.width(), 1.0F), std::max(box.height(), 1.0F)});
  const bool is_hot = ImGui::IsItemHovered() || ImGui::IsItemActive();
  if (is_hot)
    ImGui::SetMouseCursor(is_upright ? ImGuiMouseCursor_ResizeEW : ImGuiMouseCursor_ResizeNS);
  fill(is_upright ? Box{box.left, box.top, box.left + px(1), box.bottom}
                  : Box{box.left, box.top, box.right, box.top + px(1)},
       is_hot ? ink::kAccent : ink::kRule);
  const ImVec2 moved = ImGui::GetIO().MouseDelta;
  return ImGui::IsItemActive() ? (is_upright ? moved.x : moved.y) : 0;
}

}  // namespace pinscope::viewer
