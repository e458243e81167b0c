// Each finding is a card that takes the view to its moment.

#include "viewer/base/probe.h"
#include "viewer/panels/sidebar.h"
#include "viewer/timeline/rulers.h"

namespace pinscope::viewer {
namespace {

void draw_finding_text(const ShownFinding& finding, bool is_open) {
  label(finding.id, severity_colour(finding.severity), Face::bold);
  ImGui::SameLine();
  cell(finding.is_part_of_previous ? "with the one above"
                                   : analyzer::kSeverityNames[index(finding.severity)],
       ink::kDim, Face::small, 1);
  paragraph(finding.message);
  if (!is_open) return;
  if (finding.where) {
    paragraph(finding.where->label, ink::kAccent, Face::small);
    if (!finding.where->location.text.empty())
      paragraph(finding.where->location.text, ink::kText, Face::mono);
  }
  for (const std::string& sentence : finding.evidence) paragraph(sentence, ink::kDim, Face::small);
  for (const ShownFix& fix : finding.fixes) {
    label(&fix == finding.fixes.data() ? "fix" : "or", ink::kGood, Face::bold);
    ImGui::SameLine(px(36));
    ImGui::BeginGroup();
    paragraph(fix.change, ink::kText, Face::bold);
    if (!fix.effects.empty()) paragraph(fix.effects, ink::kDim, Face::small);
    ImGui::EndGroup();
  }
}

}  // namespace

void draw_findings(Scene& scene) {
  const std::vector<ShownFinding>& findings = scene.catalog.findings;
  if (findings.empty()) label("No findings.", ink::kDim);
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const bool is_open = i == scene.finding.value_or(0);
    ImGui::PushID(static_cast<int>(i));
    ImGui::PushStyleColor(ImGuiCol_ChildBg, ink::kRaised);
    ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {px(12), px(7)});
    ImGui::PushStyleVar(ImGuiStyleVar_ChildRounding, px(4));
    ImGui::BeginChild("finding", {},
                      ImGuiChildFlags_AutoResizeY | ImGuiChildFlags_AlwaysAutoResize |
                          ImGuiChildFlags_AlwaysUseWindowPadding);
    ImGui::PopStyleVar(2);
    ImGui::PopStyleColor();
    draw_finding_text(findings[i], is_open);
    const bool is_hovered = ImGui::IsWindowHovered();
    ImGui::EndChild();
    ImGui::PopID();

    const ImVec2 min = ImGui::GetItemRectMin();
    const ImVec2 max = ImGui::GetItemRectMax();
    probe::place("finding " + findings[i].id, {min.x, min.y, max.x, min.y + px(30)});
    if (is_hovered || scene.finding == i) {
      ImGui::GetWindowDrawList()->AddRect({min.x - 1, min.y - 1}, {max.x + 1, max.y + 1},
                                          severity_colour(findings[i].severity), px(5));
    }
    if (is_hovered) ImGui::SetMouseCursor(ImGuiMouseCursor_Hand);
    if (is_hovered && ImGui::IsMouseClicked(0)) scene.go_to_finding(i);
    gap(1);
  }
}

}  // namespace pinscope::viewer
