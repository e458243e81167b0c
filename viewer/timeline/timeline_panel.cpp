#include "viewer/timeline/timeline_panel.h"

#include "viewer/base/probe.h"
#include "viewer/timeline/lane_plot.h"

namespace pinscope::viewer {
namespace {

constexpr double kZoomPerNotch = 0.75;

// The track of a lane's rank that is most like the cursor's.
TrackId track_beside(const Scene& scene, const Lane& lane) {
  const std::vector<Track>& tracks = scene.catalog.tracks;
  if (!scene.track().owner || scene.track().owner == lane.owner) return scene.cursor.track;
  const auto found = std::ranges::find_if(tracks, [&](const Track& track) {
    return track.owner == lane.owner && track.space == scene.track().space;
  });
  return found != tracks.end() ? found - tracks.begin() : scene.cursor.track;
}

void scroll_to_revealed(Scene& scene, std::span<const Row> rows, float room) {
  const std::optional<analyzer::LoaderId> loader = std::exchange(scene.reveal, std::nullopt);
  if (!loader) return;
  const auto row = std::ranges::find_if(rows, [&](const Row& each) {
    return *loader == analyzer::LoaderId::none
               ? each.kind == Row::track && each.id == scene.cursor.track
               : each.kind == Row::lane && scene.catalog.lanes[each.id].loader == *loader &&
                     scene.catalog.lanes[each.id].kind == LaneKind::waits;
  });
  if (row == rows.end()) return;
  const float least = row->top + row->height - room;
  ImGui::SetScrollY(least <= 0 ? 0 : std::max(least, std::min(ImGui::GetScrollY(), row->top)));
}

// The line leaves out `held`, where it would cover a thin peak.
void draw_cursor_and_selection(const Scene& scene, const Box& box, const Axis& axis,
                               const Box& held) {
  if (scene.selection) {
    const Box range = {
        std::max(std::round(axis.x_of(scene.selection->begin)), axis.left - 1), box.top - 1,
        std::min(std::round(axis.x_of(scene.selection->end)), axis.right), box.bottom + 1};
    if (range.width() >= 0) {
      fill(range, colour(0x82b4ff, 40));
      outline(range, ink::kAccent);
    }
  }
  const float x = std::min(std::floor(axis.x_of(scene.cursor.time)), axis.right - 1);
  probe::value("cursor x", x);
  if (x < axis.left || scene.cursor.time > axis.range.end) return;
  for (int y = 0; y < box.height(); y += static_cast<int>(px(7))) {
    const Box dash = {x, box.top + y, x + px(1), box.top + y + px(4)};
    if (dash.bottom <= held.top || dash.top >= held.bottom) fill(dash, colour(0xffffff));
  }
}

}  // namespace

Nanoseconds TimelinePanel::focus(const Scene& scene) const {
  const bool is_in_view =
      scene.cursor.time >= scene.range.begin && scene.cursor.time <= scene.range.end;
  return pointer_.value_or(is_in_view ? scene.cursor.time
                                      : (scene.range.begin + scene.range.end) / 2);
}

void TimelinePanel::draw(Scene& scene, const Box& box) {
  const float left = box.left + px(box.width() < px(700) ? 190 : 222);
  const Axis axis = {left, std::max(left + 1, box.right - ImGui::GetStyle().ScrollbarSize - px(2)),
                     scene.range};
  const Box overview = {box.left, box.top, box.right, box.top + px(40)};
  const Box ruler = {box.left, overview.bottom, box.right, overview.bottom + px(28)};
  draw_rows(scene, {box.left, ruler.bottom, box.right, box.bottom}, axis);
  draw_ruler(scene, ruler, {axis.left, axis.right, scene.range});
  overview_.draw(scene, overview, axis);
}

void TimelinePanel::draw_rows(Scene& scene, const Box& box, Axis axis) {
  const Pane pane("rows", box, {},
                  ImGuiWindowFlags_NoScrollWithMouse | ImGuiWindowFlags_AlwaysVerticalScrollbar);
  const std::vector<Row> rows = lay_out_rows(scene, box.height());
  const float top = ImGui::GetCursorScreenPos().y;
  const float height = rows.empty() ? 1 : rows.back().top + rows.back().height;
  ImGui::InvisibleButton("canvas", {axis.right - box.left, std::max(height, box.height())},
                         ImGuiButtonFlags_MouseButtonLeft | ImGuiButtonFlags_MouseButtonRight |
                             ImGuiButtonFlags_MouseButtonMiddle);
  const auto box_of = [&](const Row& row) {
    return Box{box.left, top + row.top, axis.right, top + row.top + row.height};
  };
  std::vector<Row> visible;
  std::ranges::copy_if(rows, std::back_inserter(visible), [&](const Row& row) {
    return box_of(row).bottom > box.top && box_of(row).top < box.bottom;
  });
  probe::value("rows", rows.size());
  probe::value("scroll", ImGui::GetScrollY());
  move_by_mouse(scene, axis);
  axis.range = scene.range;
  picture_.update(scene, visible, axis);
  for (const Row& row : visible) {
    if (ImGui::IsItemHovered() && box_of(row).has(ImGui::GetMousePos()))
      point_by_mouse(scene, row, axis);
  }
  scroll_to_revealed(scene, rows, box.height());

  Box held;
  for (const Row& row : visible) {
    if (row.kind == Row::track) {
      const TrackPicture picture = picture_.of_track(scene, row.id, axis);
      draw_track(scene, picture, axis, box_of(row));
      if (scene.live() && scene.live()->track == row.id) {
        held = box_of(row);
        held.top = held.bottom - row.height * scene.live()->totals.high / picture.top;
      }
      draw_block_life(scene, box_of(row), row.id, axis);
    } else if (row.kind == Row::lane) {
      draw_lane(scene, row.id, picture_.of_lane(row.id), axis, box_of(row));
    } else {
      draw_loader_heading(scene, static_cast<analyzer::LoaderId>(row.id), box_of(row));
    }
  }
  draw_cursor_and_selection(scene, box, axis, held);
}

void TimelinePanel::draw_block_life(const Scene& scene, const Box& row, TrackId track,
                                    const Axis& axis) {
  if (!scene.block || track != scene.cursor.track) return;
  const std::pair ticks = {scene.block->born, scene.block->died};
  const auto answer = block_life_.ask(scene.worker, ticks, [source = scene.opened, ticks] {
    return TimeRange{source->timeline->time_of(ticks.first),
                     source->timeline->time_of(ticks.second)};
  });
  if (!answer || answer->key != ticks) return;
  const float left = std::max(std::floor(axis.x_of(answer->value.begin)), axis.left);
  const float right = std::min(std::ceil(axis.x_of(answer->value.end)) + 1, axis.right);
  if (left >= right) return;
  fill({left, row.top, right, row.bottom}, colour(0xffffff, 22));
  fill({left, row.top + px(1), right, row.top + px(4)}, colour(0xffffff));
}

void TimelinePanel::move_by_mouse(Scene& scene, const Axis& axis) {
  const ImGuiIO& io = ImGui::GetIO();
  const bool is_over_plots = ImGui::IsItemHovered() && io.MousePos.x >= axis.left;
  pointer_ = is_over_plots ? std::optional(axis.time_at(io.MousePos.x)) : std::nullopt;
  if (ImGui::IsItemHovered()) {
    const float sideways = io.MouseWheelH + (io.KeyShift ? io.MouseWheel : 0);
    if (sideways != 0) {
      scene.pan(std::llround(-sideways * px(60) * axis.per_pixel()));
    } else if (io.MouseWheel != 0 && (is_over_plots || io.KeyCtrl)) {
      scene.zoom(std::pow(kZoomPerNotch, io.MouseWheel), focus(scene));
    } else if (io.MouseWheel != 0) {
      ImGui::SetScrollY(ImGui::GetScrollY() - io.MouseWheel * px(60));
    }
  }
  if (ImGui::IsItemActivated()) drag_pans_ = !io.MouseDown[ImGuiMouseButton_Left] || io.KeyShift;
  // On a slow display, the last of a drag comes in the frame that ends it.
  if (ImGui::IsItemActivated() || !(ImGui::IsItemActive() || ImGui::IsItemDeactivated())) return;
  if (drag_pans_) {
    scene.pan(std::llround(-io.MouseDelta.x * axis.per_pixel()));
    ImGui::SetScrollY(ImGui::GetScrollY() - io.MouseDelta.y);
    ImGui::SetMouseCursor(ImGuiMouseCursor_ResizeAll);
  } else if (has_been_dragged() && io.MouseClickedPos[0].x >= axis.left) {
    const Nanoseconds from = axis.time_at(io.MouseClickedPos[0].x);
    const Nanoseconds to = axis.time_at(io.MousePos.x);
    scene.select(TimeRange{std::min(from, to), std::max(from, to)});
    if (pressed_row_ && pressed_row_->kind == Row::track &&
        pressed_row_->id != scene.cursor.track) {
      scene.cursor = {pressed_row_->id, from, std::nullopt};
      scene.block.reset();
    }
  }
}

void TimelinePanel::point_by_mouse(Scene& scene, const Row& row, const Axis& axis) {
  const ImGuiIO& io = ImGui::GetIO();
  const float x = io.MousePos.x;
  if (ImGui::IsItemActivated()) pressed_row_ = row;
  const bool is_click = ImGui::IsItemDeactivated() && !drag_pans_ && !has_been_dragged();
  if (ImGui::IsItemActive() && !ImGui::IsMouseDoubleClicked(0)) return;
  if (x < axis.left) {
    if (is_click && row.kind == Row::track) scene.go_to_peak(row.id);
  } else if (row.kind == Row::track) {
    const TrackPicture picture = picture_.of_track(scene, row.id, axis);
    show_track_tooltip(scene, picture, axis, x);
    const int column = static_cast<int>(x - axis.left);
    const Cell* shown = cell_near(picture.cells, column);
    if (!is_click || shown == nullptr) return;
    if (shown->tick != 0) {
      scene.point_at({row.id, shown->begin, shown->tick});
    } else {
      scene.point_at({row.id, shown == picture.cells[column] ? axis.time_at(x) : shown->begin});
    }
  } else if (row.kind == Row::lane) {
    const Stretch* stretch = stretch_at(picture_.of_lane(row.id), axis, x);
    if (stretch != nullptr) show_lane_tooltip(scene, *stretch);
    if (stretch != nullptr && ImGui::IsMouseDoubleClicked(0)) {
      const Nanoseconds margin = (stretch->end - stretch->begin) / 20;
      scene.show({stretch->begin - margin, stretch->end + margin});
    } else if (is_click && io.MouseClickedLastCount[0] == 1) {
      scene.point_at({track_beside(scene, scene.catalog.lanes[row.id]), axis.time_at(x)});
    }
  }
}

}  // namespace pinscope::viewer
