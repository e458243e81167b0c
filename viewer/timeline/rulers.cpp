#include "viewer/timeline/rulers.h"

#include "viewer/base/probe.h"

namespace pinscope::viewer {
namespace {

constexpr Nanoseconds kSecond = 1'000'000'000;

// The first round interval that is at least that long.
Nanoseconds round_interval(double least) {
  for (Nanoseconds unit = 1; unit <= kSecond; unit *= 10) {
    for (const int factor : {1, 2, 5}) {
      if (unit * factor >= least) return unit * factor;
    }
  }
  for (const Nanoseconds seconds : {10, 15, 30, 60, 120, 300, 600, 900, 1800}) {
    if (seconds * kSecond >= least) return seconds * kSecond;
  }
  Nanoseconds interval = 3600 * kSecond;
  while (interval < least) interval *= 2;
  return interval;
}

void draw_flag(const Box& ruler, float x, const std::string& text, ImU32 paint) {
  const float width = width_of(text, Face::small) + px(10);
  const float left = std::round(std::max(std::min(x - width / 2, ruler.right - width), ruler.left));
  const Box box = {left, ruler.top + px(2), left + width, ruler.top + px(19)};
  fill(box, paint, px(3));
  write_in(box, text, ink_on(paint), Face::small, 0.5);
}

void draw_finding_marks(Scene& scene, const Box& ruler, const Axis& axis) {
  float last_x = -1e9;
  const std::vector<ShownFinding>& findings = scene.catalog.findings;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const float x = std::round(axis.x_of(findings[i].landmark.time));
    if (findings[i].landmark.track == kNoTrack || x < axis.left || x > axis.right ||
        std::abs(x - last_x) < px(6))
      continue;
    last_x = x;
    const float size = px(5);
    ImGui::GetWindowDrawList()->AddTriangleFilled(
        {x - size, ruler.bottom - 1.5F * size}, {x + size + 1, ruler.bottom - 1.5F * size},
        {x + 0.5F, ruler.bottom}, severity_colour(findings[i].severity));
    ImGui::SetCursorScreenPos({x - size, ruler.bottom - 2 * size});
    if (ImGui::InvisibleButton(fmt::format("mark {}", i).c_str(), {2 * size, 2 * size}))
      scene.go_to_finding(i);
    if (ImGui::BeginItemTooltip()) {
      label(findings[i].id, severity_colour(findings[i].severity), Face::bold);
      label(findings[i].message);
      ImGui::EndTooltip();
    }
  }
}

}  // namespace

ImU32 severity_colour(analyzer::Severity severity) {
  return std::array{ink::kAccent, ink::kWarning, ink::kError}[index(severity)];
}

void Overview::draw(Scene& scene, const Box& row, const Axis& view) {
  const Axis axis = {view.left, view.right, {0, scene.catalog.end}};
  const Box box = {axis.left, row.top + px(6), axis.right, row.bottom - px(2)};
  const Box name = {row.left + px(12), box.top, axis.left - px(8), box.bottom};
  write_in(name, "whole run", ink::kDim, Face::small);
  write_in(name, scene.duration_text(scene.catalog.end), ink::kDim, Face::small, 1);
  fill(box, ink::kPanel);
  const auto answer =
      cells_.ask(scene.worker, {scene.cursor.track, axis.columns()},
                 [source = scene.opened, id = scene.cursor.track, axis] {
                   return source->timeline->cells({&id, 1}, axis.range, axis.columns()).front();
                 });
  if (answer) {
    const Track& track = scene.catalog.tracks[answer->key.first];
    draw_bands(box, by_pixel(answer->value, axis.range, axis), track.peak_reserved + 1,
               Catalog::grouping_of(track, scene.settings.grouping), nullptr);
  }
  const float left = std::floor(axis.x_of(scene.range.begin));
  const float right = std::max(std::ceil(axis.x_of(scene.range.end)), left + px(3));
  fill({box.left, box.top, left, box.bottom}, colour(0x14161a, 150));
  fill({right, box.top, std::max(right, box.right), box.bottom}, colour(0x14161a, 150));
  outline({left, box.top - 1, right, box.bottom + 1}, ink::kAccent);

  ImGui::SetCursorScreenPos(box.min());
  ImGui::InvisibleButton("overview", {std::max(box.width(), 1.0F), box.height()});
  probe::place("overview", box);
  const ImGuiIO& io = ImGui::GetIO();
  const Nanoseconds pressed = axis.time_at(io.MouseClickedPos[0].x);
  const Nanoseconds now = axis.time_at(io.MousePos.x);
  if ((ImGui::IsItemActive() || ImGui::IsItemDeactivated()) && has_been_dragged()) {
    scene.settings.follows = false;
    scene.show({std::min(pressed, now), std::max(pressed, now)});
  } else if (ImGui::IsItemDeactivated()) {
    scene.pan(now - (scene.range.begin + scene.range.end) / 2);
  }
}

void draw_ruler(Scene& scene, const Box& row, const Axis& axis) {
  const Box ruler = axis.across(row);
  const Box name = {row.left + px(12), row.top + px(2), axis.left - px(8), row.top + px(19)};
  write_in(name, "in view", ink::kDim, Face::small);
  write_in(name, scene.duration_text(axis.range.length()), ink::kDim, Face::small, 1);

  const auto resolution = static_cast<Nanoseconds>(axis.per_pixel());
  const std::string cursor = scene.time_text(scene.cursor.time, resolution * 4);
  const float cursor_x = axis.x_of(scene.cursor.time);
  const float widest = width_of(scene.time_text(axis.range.end, resolution * 50), Face::small);
  const Nanoseconds interval = round_interval(
      std::max(axis.per_pixel() * (widest + px(48)), scene.catalog.has_clock ? 1.0 : 1000.0));
  for (Nanoseconds time = (axis.range.begin + interval - 1) / interval * interval;
       time <= axis.range.end; time += interval) {
    const float x = std::round(axis.x_of(time));
    fill({x, ruler.top + px(5), x + 1, ruler.bottom}, colour(0x454c59));
    const std::string text = scene.time_text(time, interval);
    const float end = x + px(5) + width_of(text, Face::small);
    const float reach = width_of(cursor, Face::small) / 2 + px(8);
    if (end < ruler.right && (end < cursor_x - reach || x > cursor_x + reach))
      write({x + px(5), ruler.top + px(3)}, text, ink::kDim, Face::small);
  }
  if (const std::optional<TimeRange>& selection = scene.selection) {
    const float left = std::max(axis.x_of(selection->begin), ruler.left);
    const float right = std::min(axis.x_of(selection->end), ruler.right);
    if (left <= right) {
      fill({left, ruler.bottom - px(3), right, ruler.bottom}, ink::kAccent);
      draw_flag(ruler, (left + right) / 2, scene.duration_text(selection->length()), ink::kAccent);
    }
  }
  if (cursor_x >= ruler.left && cursor_x <= ruler.right)
    draw_flag(ruler, cursor_x, cursor, ink::kText);
  draw_finding_marks(scene, ruler, axis);
}

}  // namespace pinscope::viewer
