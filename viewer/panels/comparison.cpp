// A second trace: its outline on each track, and what `pinscope diff` says of the two.

#include <imgui_stdlib.h>

#include "analyzer/report/words.h"
#include "text/printable.h"
#include "viewer/base/probe.h"
#include "viewer/panels/sidebar.h"

namespace pinscope::viewer {
namespace {

constexpr std::array<std::string_view, 3> kAlignmentNames = {"start", "first step", "peak"};

void draw_changes(const std::vector<analyzer::Changed>& changes, ImU32 paint) {
  constexpr std::size_t kChangesShown = 5;
  for (std::size_t i = 0; i < std::min(changes.size(), kChangesShown); ++i) {
    const analyzer::Changed& change = changes[i];
    const bool is_bound = change.before_is_bound || change.after_is_bound;
    label((is_bound ? "≥ " : "") + analyzer::signed_bytes(change.before, change.after),
          change.after > change.before ? ink::kWarning : ink::kGood);
    ImGui::SameLine(px(120));
    cell(printable(change.where ? fmt::format("{}:{}", analyzer::short_path(change.where->file, {}),
                                              change.where->line)
                                : change.name),
         paint);
  }
}

void draw_difference(const analyzer::Difference& difference, Grouping grouping) {
  for (const analyzer::SpaceDifference& space : difference.spaces) {
    const auto& [before, after] = space.allocated;
    gap(2);
    label(name_of(space.space), ink::kText, Face::bold);
    ImGui::SameLine(px(120));
    if (!before || !after) {
      label("not seen in both", ink::kDim);
      continue;
    }
    label(fmt::format("{} → {}", human_bytes(*before), human_bytes(*after)));
    probe::value(fmt::format("compared {}", name_of(space.space)),
                 fmt::format("{} {}", *before, *after));
    draw_changes(grouping == Grouping::module ? space.modules
                 : grouping == Grouping::line ? space.lines
                                              : space.roles,
                 grouping == Grouping::line ? ink::kAccent : ink::kDim);
  }
  gap(2);
  for (const analyzer::FindingSummary& finding : difference.new_findings)
    paragraph("Only in the other: " + finding.id, ink::kWarning);
  for (const analyzer::FindingSummary& finding : difference.gone_findings)
    paragraph("Only in this one: " + finding.id, ink::kGood);
  for (const std::string& caveat : difference.caveats)
    paragraph(printable(caveat), ink::kDim, Face::small);
}

}  // namespace

void Comparison::open(const std::string& path) {
  typed_ = path;
  document_ = std::make_unique<Document>(path, wake_);
}

void Comparison::update(Scene& scene) {
  if (document_) document_->update(false);
  scene.compared = document_ ? document_->opened() : nullptr;
}

void Comparison::draw(Scene& scene) {
  ImGui::SetNextItemWidth(-px(64));
  const bool is_entered = ImGui::InputTextWithHint(
      "##other", "Another trace", &typed_,
      ImGuiInputTextFlags_EnterReturnsTrue | ImGuiInputTextFlags_ElideLeft);
  const ImVec2 min = ImGui::GetItemRectMin();
  probe::place("other trace", {min.x, min.y, ImGui::GetItemRectMax().x, ImGui::GetItemRectMax().y});
  ImGui::SameLine(0, px(4));
  const bool is_open = document_ && document_->path() == typed_ && !document_->error();
  const bool is_pressed = button("open other", is_open ? "Close" : "Open");
  if (is_pressed && is_open) {
    document_.reset();
  } else if ((is_pressed || is_entered) && !typed_.empty()) {
    open(typed_);
  }
  if (!document_)
    return paragraph("Give its path, or drop it on the window, to lay it over this one.",
                     ink::kDim);
  if (document_->error()) return paragraph(*document_->error(), ink::kError);
  if (!scene.compared)
    return label(fmt::format("Reading it, {:.0f}%", 100 * document_->progress()), ink::kDim);

  swatch(ink::kCompared);
  cell(scene.compared->timeline->catalog().command);
  ImGui::AlignTextToFramePadding();
  label("Align at", ink::kDim);
  ImGui::SameLine();
  choice("align at", kAlignmentNames, scene.settings.alignment);
  label("Peaks, from this trace to the other", ink::kDim, Face::small);
  const auto answer = difference_.ask(scene.worker, {scene.opened, scene.compared},
                                      [ours = scene.opened, theirs = scene.compared] {
                                        return difference_of(ours->timeline->catalog().summary,
                                                             theirs->timeline->catalog().summary);
                                      });
  if (answer) draw_difference(answer->value, scene.settings.grouping);
}

}  // namespace pinscope::viewer
