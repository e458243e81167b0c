#include "viewer/timeline/lane_plot.h"

#include "viewer/base/probe.h"

namespace pinscope::viewer {
namespace {

bool is_of_a_batch(Activity activity) {
  return activity >= Activity::dispatched && activity <= Activity::in_use;
}

ImU32 activity_colour(Activity activity) { return colour(kActivityColours[index(activity)]); }

// Longest first, and the first that fits is drawn.
std::array<std::string, 2> captions_of(const Stretch& stretch) {
  const Span& span = stretch.first;
  const std::string name(kActivityNames[index(span.activity)]);
  if (span.activity == Activity::step) {
    if (stretch.count > 1)
      return {fmt::format("{}–{}", span.number, stretch.last_number), std::to_string(span.number)};
    return {fmt::format("step {}", span.number), std::to_string(span.number)};
  }
  if (!is_of_a_batch(span.activity)) return {name, ""};
  if (span.bytes == 0 || span.activity == Activity::dispatched)
    return {fmt::format("{} #{}", name, span.number), fmt::format("#{}", span.number)};
  return {fmt::format("{} #{}, {}", name, span.number, human_bytes(span.bytes)),
          fmt::format("#{}", span.number)};
}

// Spans that are too short to see share the height by their time.
void draw_mixture(const Stretch& stretch, const Box& box, double per_pixel) {
  const double length = std::max<double>(stretch.end - stretch.begin, per_pixel);
  float bottom = box.bottom;
  for (std::size_t i = 0; i < stretch.time.size(); ++i) {
    const auto height = static_cast<float>(box.height() * stretch.time[i] / length);
    if (height < 0.3F) continue;
    fill({box.left, std::floor(bottom - height + 0.3F), box.right, std::round(bottom)},
         colour(kActivityColours[i]));
    bottom -= height;
  }
}

}  // namespace

float narrowest_span(LaneKind kind) { return kind == LaneKind::steps ? px(22) : px(2); }

void draw_lane(const Scene& scene, LaneId id, std::span<const Stretch> stretches, const Axis& axis,
               const Box& row) {
  const Lane& lane = scene.catalog.lanes[id];
  const bool is_of_loader = lane.loader != analyzer::LoaderId::none;
  const Box name = {row.left + px(is_of_loader ? 24 : 12), row.top, axis.left - px(8), row.bottom};
  write_in(name, lane.name, ink::kDim, Face::small);
  if (const auto owner = scene.catalog.owners.find(lane.owner);
      !is_of_loader && owner != scene.catalog.owners.end())
    write_in(name, owner->second, ink::kDim, Face::small, 1);
  probe::place("lane " + lane.name, axis.across(row));

  for (const Stretch& stretch : stretches) {
    Box box = {std::max(std::round(axis.x_of(stretch.begin)), axis.left), row.top + px(1),
               std::min(std::round(axis.x_of(stretch.end)), axis.right), row.bottom - px(1)};
    if (box.left >= axis.right || box.right < axis.left) continue;
    box.right = std::max(box.right - (box.width() > px(6) ? 1 : 0), box.left + 1);
    if (stretch.count > 1 && lane.kind != LaneKind::steps) {
      draw_mixture(stretch, box, axis.per_pixel());
      continue;
    }
    const ImU32 paint = activity_colour(stretch.first.activity);
    fill(box, paint, box.width() > px(12) ? px(2) : 0);
    if (box.width() < px(14)) continue;
    for (const std::string& caption : captions_of(stretch)) {
      if (width_of(caption, Face::small) + px(6) > box.width()) continue;
      write_in(box, caption, ink_on(paint), Face::small, 0.5);
      break;
    }
  }
}

void draw_loader_heading(const Scene& scene, analyzer::LoaderId id, const Box& row) {
  fill({row.left, row.top, row.right, row.top + 1}, ink::kRule);
  Box box = {row.left + px(12), row.top + px(2), row.right - px(4), row.bottom};
  write_in(box, "loader", ink::kText, Face::bold);
  for (const Activity activity : {Activity::in_use, Activity::pinned, Activity::pinning,
                                  Activity::queued, Activity::fetch, Activity::dispatched}) {
    if (row.width() < px(760)) break;
    const std::string_view name = kActivityNames[index(activity)];
    write_in(box, name, ink::kDim, Face::small, 1);
    box.right -= width_of(name, Face::small) + px(4);
    const float top = std::round((box.top + box.bottom - px(9)) / 2);
    fill({box.right - px(9), top, box.right, top + px(9)}, activity_colour(activity), px(2));
    box.right -= px(20);
  }
  box.left += px(56);
  write_in(box, scene.catalog.loaders[index(id)], ink::kDim, Face::small);
}

const Stretch* stretch_at(std::span<const Stretch> stretches, const Axis& axis, float x) {
  const auto found = std::ranges::find_if(stretches, [&](const Stretch& stretch) {
    return axis.x_of(stretch.begin) <= x + 1 && x < axis.x_of(stretch.end);
  });
  return found != stretches.end() ? &*found : nullptr;
}

void show_lane_tooltip(const Scene& scene, const Stretch& stretch) {
  ImGui::SetNextWindowSize({px(280), 0});
  if (!ImGui::BeginTooltip()) return;
  const Span& span = stretch.first;
  const std::string length = scene.duration_text(stretch.end - stretch.begin);
  if (span.activity == Activity::step) {
    label((stretch.count > 1 ? "steps " : "") + captions_of(stretch)[0], ink::kText, Face::bold);
  } else if (stretch.count > 1) {
    label(fmt::format("{} spans", stretch.count), ink::kText, Face::bold);
  } else {
    const std::string name(kActivityNames[index(span.activity)]);
    label(is_of_a_batch(span.activity) ? fmt::format("batch {}: {}", span.number, name) : name,
          ink::kText, Face::bold);
  }
  ImGui::SameLine();
  cell(length, ink::kDim, Face::plain, 1);
  for (std::size_t i = 0; i < stretch.time.size() && stretch.count > 1; ++i) {
    if (stretch.time[i] == 0 || i == index(Activity::step)) continue;
    legend_row(colour(kActivityColours[i]), kActivityNames[i], scene.duration_text(stretch.time[i]),
               analyzer::percent(stretch.time[i], stretch.end - stretch.begin));
  }
  if (stretch.count == 1 && span.bytes != 0) {
    label(human_bytes(span.bytes) +
          (span.pinned_bytes != 0 ? fmt::format(" in {} pinned", human_bytes(span.pinned_bytes))
                                  : ""));
    probe::value("tooltip", span.bytes);
  }
  ImGui::EndTooltip();
}

}  // namespace pinscope::viewer
