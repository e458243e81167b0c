#include "viewer/panels/keys.h"

#include <algorithm>
#include <cmath>

#include "viewer/base/probe.h"

namespace pinscope::viewer {
namespace {

using HelpRow = std::pair<const char*, const char*>;
constexpr std::array kMouseHelp = {
    HelpRow{"Wheel", "Zoom; over the names, scroll"},
    HelpRow{"Shift + wheel", "Pan"},
    HelpRow{"Right or Shift + drag", "Pan and scroll"},
    HelpRow{"Click", "What was live then"},
    HelpRow{"Drag", "What grew in a range"},
    HelpRow{"Click a track's name", "Go to its peak"},
    HelpRow{"Double-click a span", "Zoom to it"},
    HelpRow{"Drag on the top strip", "Choose what is in view"},
    HelpRow{"Drop a trace", "Compare with it"},
};
constexpr std::array kKeyHelp = {
    HelpRow{"W  S", "Zoom in, out"},
    HelpRow{"A  D", "Pan"},
    HelpRow{"F", "Zoom to the range"},
    HelpRow{"0  Home", "Show the whole run"},
    HelpRow{"P", "Go to the peak"},
    HelpRow{"N", "Go to the next finding"},
    HelpRow{"←  →", "Previous, next allocation or free"},
    HelpRow{"[  ]", "Peak of the previous, next step"},
    HelpRow{"1  2  3  4", "By role, module, worker, line"},
    HelpRow{"C", "Scale to the capacity"},
    HelpRow{"L", "Follow a running job"},
    HelpRow{"/", "Search"},
    HelpRow{"Esc", "Clear the selection"},
    HelpRow{"Ctrl +  Ctrl −", "Larger, smaller text"},
    HelpRow{"?  F1", "This help"},
    HelpRow{"Ctrl Q", "Quit"},
};

// A tap moves by a visible amount, and a held key moves smoothly.
double held(ImGuiKey key) {
  if (ImGui::IsKeyPressed(key, false)) return 0.1;
  return ImGui::IsKeyDown(key) ? std::min(ImGui::GetIO().DeltaTime, 0.05F) : 0;
}

// By character, so that these work in any layout.
void handle_character(Scene& scene, ImWchar typed) {
  Settings& settings = scene.settings;
  const std::size_t findings = scene.catalog.findings.size();
  if (typed >= '1' && typed <= '4') settings.grouping = static_cast<Grouping>(typed - '1');
  if (typed == '0') scene.show({0, scene.end()});
  if (typed == '[' || typed == ']') scene.go_to_step(typed == ']');
  if (typed == '/') scene.wants_search = true;
  if (typed == '?') settings.shows_help = !settings.shows_help;
  if (typed == 'p') scene.go_to_peak(scene.cursor.track);
  if (typed == 'c') settings.shows_capacity = !settings.shows_capacity;
  if (typed == 'l') scene.follow(!settings.follows);
  if (typed == 'f' && scene.selection) scene.show(*scene.selection);
  if (typed == 'n' && findings != 0) {
    settings.topic = Topic::findings;
    scene.go_to_finding(scene.finding ? (*scene.finding + 1) % findings : 0);
  }
}

void draw_help_column(const char* title, std::span<const HelpRow> rows, float indent) {
  ImGui::BeginGroup();
  label(title, ink::kText, Face::bold);
  for (const auto& [action, effect] : rows) {
    label(action, ink::kAccent);
    ImGui::SameLine(px(indent));
    label(effect);
  }
  ImGui::EndGroup();
}

}  // namespace

bool handle_keys(Scene& scene, Nanoseconds focus) {
  const ImGuiIO& io = ImGui::GetIO();
  if (io.WantTextInput) return false;
  if (io.KeyCtrl) {
    if (ImGui::IsKeyPressed(ImGuiKey_F)) scene.wants_search = true;
    return false;
  }
  for (const ImWchar typed : io.InputQueueCharacters)
    handle_character(scene, typed >= 'A' && typed <= 'Z' ? typed - 'A' + 'a' : typed);
  if (ImGui::IsKeyPressed(ImGuiKey_Home)) handle_character(scene, '0');
  if (ImGui::IsKeyPressed(ImGuiKey_F1, false)) handle_character(scene, '?');
  if (ImGui::IsKeyPressed(ImGuiKey_LeftArrow)) scene.go_to_change(false);
  if (ImGui::IsKeyPressed(ImGuiKey_RightArrow)) scene.go_to_change(true);
  if (ImGui::IsKeyPressed(ImGuiKey_Escape, false) &&
      !std::exchange(scene.settings.shows_help, false)) {
    scene.selection.reset();
    scene.block.reset();
    if (scene.settings.detail == Detail::growth) scene.settings.detail = Detail::owners;
  }
  const double inwards = held(ImGuiKey_W) - held(ImGuiKey_S);
  const double later = held(ImGuiKey_D) - held(ImGuiKey_A);
  if (inwards != 0) scene.zoom(std::exp2(-4 * inwards), focus);
  if (later != 0) scene.pan(std::llround(later * scene.range.length()));
  return inwards != 0 || later != 0;
}

void draw_help(Settings& settings) {
  if (!settings.shows_help) return;
  probe::value("help", 1);
  ImGui::SetNextWindowPos(ImGui::GetMainViewport()->GetCenter(), ImGuiCond_Always, {0.5, 0.5});
  ImGui::SetNextWindowFocus();
  ImGui::PushStyleColor(ImGuiCol_WindowBg, ink::kRaised);
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {px(28), px(22)});
  ImGui::Begin(
      "help", nullptr,
      ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_AlwaysAutoResize | ImGuiWindowFlags_NoMove);
  ImGui::PopStyleVar();
  ImGui::PopStyleColor();
  draw_help_column("Mouse", kMouseHelp, 165);
  ImGui::SameLine(0, px(48));
  draw_help_column("Keys", kKeyHelp, 110);
  gap(6);
  label(
      "Each column of pixels shows the most that was held in its time, so zooming out hides no "
      "peak.",
      ink::kDim);
  if (ImGui::IsMouseClicked(0)) settings.shows_help = false;
  ImGui::End();
}

}  // namespace pinscope::viewer
