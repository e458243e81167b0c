// The live set as a tree of calls or modules, each as wide as what it holds.

#include <algorithm>
#include <cmath>

#include "viewer/base/probe.h"
#include "viewer/panels/details.h"

namespace pinscope::viewer {
namespace {

constexpr std::array<std::string_view, 3> kNestingNames = {"your lines", "all frames", "modules"};

}  // namespace

void IcicleView::draw_node(Scene& scene, const Icicle& node, const Box& box,
                           std::vector<std::string>& path) {
  const Box shown = {std::round(box.left), box.top,
                     std::max(std::round(box.right) - 1, std::round(box.left) + 1), box.bottom - 1};
  bottom_ = std::max(bottom_, box.bottom);
  const bool is_above_focus = path.size() < focus_.size();
  if (ImGui::IsRectVisible(shown.min(), shown.max())) {
    const ImU32 paint = is_above_focus || path.empty() ? ink::kHover : colour(colour_of(node.role));
    fill(shown, paint, shown.width() > px(10) ? px(2) : 0);
    if (shown.width() > px(30)) {
      write_in({shown.left + px(5), shown.top, shown.right - px(3), shown.bottom},
               fmt::format("{}  {}", node.name, human_bytes(node.bytes)), ink_on(paint),
               Face::small);
      probe::place("icicle " + node.name, shown);
      probe::value("icicle " + node.name, node.bytes);
    }
    if (ImGui::IsWindowHovered() && shown.has(ImGui::GetMousePos()) && ImGui::BeginTooltip()) {
      label(node.name, ink::kText, Face::bold);
      label(fmt::format("{} ({}) in {}, mostly {}", human_bytes(node.bytes),
                        analyzer::percent(node.bytes, total_), counted(node.blocks, "block"),
                        name_of(node.role)));
      ImGui::EndTooltip();
      outline(shown, colour(0xffffff));
      if (ImGui::IsMouseClicked(0) && node.blocks != 0) {
        clicked_ = path;
        scene.select(node.largest);
      }
    }
  }
  float left = box.left;
  for (const Icicle& child : node.children) {
    if (is_above_focus && child.name != focus_[path.size()]) continue;
    const float width =
        is_above_focus ? box.width() : box.width() * child.bytes / std::max<Bytes>(node.bytes, 1);
    if (width < 1) break;
    path.push_back(child.name);
    draw_node(scene, child, {left, box.bottom, left + width, box.bottom + box.height()}, path);
    path.pop_back();
    left += width;
  }
}

void IcicleView::draw(Scene& scene, const SharedLiveSet& live) {
  choice("icicle of", kNestingNames, scene.settings.nesting);
  ImGui::SameLine(0, px(12));
  ImGui::AlignTextToFramePadding();
  label("Each has the colour of its largest role. Click one to widen it.", ink::kDim);
  const auto answer = tree_.ask(scene.worker, {live, scene.settings.nesting},
                                [source = scene.opened, live, by = scene.settings.nesting] {
                                  return icicle_of(source->timeline->catalog(), *live, by);
                                });
  if (!answer) return;

  // The focus holds from one instant to the next, as far as its path is still there.
  const Icicle* node = &answer->value;
  for (std::size_t depth = 0; depth < focus_.size(); ++depth) {
    const auto child = std::ranges::find(node->children, focus_[depth], &Icicle::name);
    if (child == node->children.end()) {
      focus_.resize(depth);
    } else {
      node = &*child;
    }
  }
  const Pane pane("icicle", remaining_box());
  const Box room = remaining_box();
  std::vector<std::string> path;
  total_ = answer->value.bytes;
  bottom_ = room.top;
  draw_node(scene, answer->value, {room.left, room.top, room.right, room.top + px(22)}, path);
  ImGui::Dummy({1, bottom_ - room.top});
  if (clicked_) focus_ = *std::exchange(clicked_, std::nullopt);
}

}  // namespace pinscope::viewer
