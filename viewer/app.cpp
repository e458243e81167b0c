#include "viewer/app.h"

#include "text/printable.h"
#include "viewer/base/probe.h"
#include "viewer/panels/keys.h"

namespace pinscope::viewer {
namespace {

void draw_empty(const Catalog& catalog, const Box& box, bool is_running) {
  const float left = std::max(box.left, std::round((box.left + box.right) / 2 - px(320)));
  const Pane pane("empty",
                  {left, box.top + px(120), std::min(box.right, left + px(640)), box.bottom});
  label(is_running ? "Waiting for the job's first tensor." : "This trace has no memory to show.",
        ink::kText, Face::bold);
  for (const std::string& caveat : catalog.caveats) paragraph(caveat, ink::kDim);
}

void add_to_probe(const Scene& scene) {
  probe::value("range", fmt::format("{} {}", scene.range.begin, scene.range.end));
  probe::value("end", scene.catalog.end);
  probe::value("cursor", scene.cursor.time);
  probe::value("grouping", kGroupingNames[index(scene.settings.grouping)]);
  probe::value("tracks", scene.catalog.tracks.size());
  if (scene.is_following()) probe::value("following", 1);
  if (scene.selection)
    probe::value("selection", fmt::format("{} {}", scene.selection->begin, scene.selection->end));
}

}  // namespace

App::Panels::Panels(App& app)
    : scene(app.document_.opened(), app.queries_, app.settings_),
      what_if(scene, app.document_.path(), app.wake_) {}

App::App(std::string trace, const std::string& compared, const std::function<void()>& wake)
    : wake_(wake), document_(std::move(trace), wake), comparison_(wake), queries_(wake) {
  if (!compared.empty()) compare_with(compared);
}

void App::compare_with(const std::string& path) {
  comparison_.open(path);
  settings_.topic = Topic::compare;
}

void App::take_new_reading() {
  const std::unique_ptr<Panels> old = std::exchange(panels_, std::make_unique<Panels>(*this));
  Scene& scene = panels_->scene;
  is_fresh_ = true;
  if (scene.cursor.track == kNoTrack) return;
  if (!scene.is_following()) {
    const std::vector<ShownFinding>& findings = scene.catalog.findings;
    if (!findings.empty() && findings[0].severity == analyzer::Severity::error) {
      scene.go_to_finding(0);
    } else {
      scene.go_to_peak(scene.cursor.track);
    }
    // It may yet get its source lines, or be resumed.
    settings_.follows = true;
    return;
  }
  if (old && old->scene.cursor.track != kNoTrack) {
    const Scene& before = old->scene;
    const std::vector<Track>& tracks = scene.catalog.tracks;
    const auto same = std::ranges::find_if(tracks, [&](const Track& track) {
      return track.name == before.track().name && track.detail == before.track().detail;
    });
    if (same != tracks.end() && before.cursor.track != before.catalog.main_track())
      scene.cursor.track = same - tracks.begin();
    if (before.range.begin != 0) scene.show({0, before.range.length()});
  }
  scene.follow(true);
}

void App::draw_heading(Scene& scene, const Box& box) {
  const Catalog& catalog = scene.catalog;
  fill(box, ink::kPanel);
  fill({box.left, box.bottom - 1, box.right, box.bottom}, ink::kRule);
  const float controls = box.right - px(document_.has_more() ? 462 : 376);
  {
    const Pane pane("controls", {controls, box.top, box.right, box.bottom}, {0, 8},
                    ImGuiWindowFlags_NoScrollbar);
    if (document_.has_more()) {
      if (button("follow", "Follow", settings_.follows)) scene.follow(!settings_.follows);
      ImGui::SameLine(0, px(20));
    }
    ImGui::AlignTextToFramePadding();
    label("Stack by", ink::kDim);
    ImGui::SameLine();
    choice("stack by", kGroupingNames, settings_.grouping);
    ImGui::SameLine(0, px(20));
    if (button("help", "Help")) settings_.shows_help = true;
  }
  const Pane pane("heading", {box.left, box.top, controls, box.bottom}, {12, 10},
                  ImGuiWindowFlags_NoScrollbar);
  const auto add_badge = [](std::string_view text, ImU32 paint) {
    badge(text, paint);
    probe::value(fmt::format("badge {}", text), 1);
    ImGui::SameLine();
  };
  const format::Liveness liveness = document_.liveness();
  if (liveness == format::Liveness::running) {
    add_badge(settings_.follows ? "running" : "running; view paused", ink::kGood);
  } else if (liveness == format::Liveness::silent) {
    add_badge("cut short, or suspended", ink::kError);
  } else if (document_.has_more()) {
    add_badge("the job has ended; Follow shows the rest", ink::kWarning);
  } else if (!catalog.is_complete) {
    add_badge("cut short", ink::kError);
  }
  if (catalog.mode == analyzer::Mode::dry_run)
    add_badge("dry run: predicted, not measured", ink::kWarning);
  if (document_.error()) add_badge("no longer readable: " + *document_.error(), ink::kError);
  const Box room = remaining_box();
  const float facts = std::min(width_of(catalog.facts, Face::plain) + px(14), room.width() / 2);
  const float command = std::min(width_of(catalog.command, Face::bold), room.width() - facts);
  write_in({room.left, box.top, room.left + command, box.bottom}, catalog.command, ink::kText,
           Face::bold);
  write_in({room.left + command + px(14), box.top, room.right, box.bottom}, catalog.facts,
           ink::kDim, Face::plain);
}

void App::draw_panels(const Box& box) {
  Scene& scene = panels_->scene;
  comparison_.update(scene);
  scene.update();
  const Box heading = {box.left, box.top, box.right, box.top + px(40)};
  draw_heading(scene, heading);
  if (scene.cursor.track == kNoTrack) {
    add_to_probe(scene);
    return draw_empty(scene.catalog, {box.left, heading.bottom, box.right, box.bottom},
                      scene.opened->is_running);
  }
  is_moving_ |= handle_keys(scene, panels_->timeline.focus(scene));

  const float height = box.bottom - heading.bottom;
  const float side = box.right - std::min(px(sidebar_width_), std::round(box.width() * 0.36F));
  const float middle = std::round(box.bottom - height * details_share_);
  const float grip = px(4);
  panels_->timeline.draw(scene, {box.left, heading.bottom, side, middle});
  panels_->details.draw(scene, {box.left, middle + grip, side, box.bottom});
  fill({side, heading.bottom, side + grip, box.bottom}, ink::kPanel);
  draw_sidebar(scene, {side + grip, heading.bottom, box.right, box.bottom}, panels_->what_if,
               comparison_);
  details_share_ =
      std::clamp(details_share_ - splitter("rule below", {box.left, middle, side, middle + grip}) /
                                      std::max(height, 1.0F),
                 0.05F, 0.8F);
  sidebar_width_ = std::clamp(
      sidebar_width_ -
          splitter("rule beside", {side, heading.bottom, side + grip, box.bottom}) / scale(),
      200.0F, 900.0F);
  is_moving_ |= comparison_.is_loading() || panels_->what_if.is_busy();
  add_to_probe(scene);
}

void App::draw_loading(const Box& box) const {
  const float left = std::round((box.left + box.right) / 2 - px(220));
  const float top = std::round(box.bottom * 0.45F);
  const Box bar = {left, top, left + px(440), top + px(6)};
  const Box above = {bar.left, top - px(30), bar.right, top - px(6)};
  write_in({above.left, above.top, above.right - px(50), above.bottom},
           "Reading " + printable(document_.path()), ink::kText, Face::plain);
  write_in(above, fmt::format("{:.0f}%", 100 * document_.progress()), ink::kDim, Face::plain, 1);
  fill(bar, ink::kRaised, px(3));
  fill({bar.left, bar.top, bar.left + bar.width() * document_.progress(), bar.bottom}, ink::kAccent,
       px(3));
  probe::value("loading", document_.progress());
}

void App::build_frame() {
  is_fresh_ = false;
  if (document_.update(settings_.follows)) take_new_reading();
  if (!document_.opened()) failure_ = document_.error();
  if (const std::optional<std::string> error = queries_.take_error()) {
    forget_timeline(document_.path());
    failure_ = printable(*error) + "; open the trace again";
  }
  is_moving_ = document_.is_loading();

  probe::forget_frame();
  ImGui::NewFrame();
  const ImVec2 size = ImGui::GetIO().DisplaySize;
  const Box box = {0, 0, size.x, size.y};
  ImGui::GetBackgroundDrawList()->AddRectFilled(box.min(), box.max(), ink::kBackground);
  ImGui::SetNextWindowPos({0, 0});
  ImGui::SetNextWindowSize(size);
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {0, 0});
  ImGui::PushStyleVar(ImGuiStyleVar_WindowBorderSize, 0);
  ImGui::Begin("pinscope", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove |
                   ImGuiWindowFlags_NoBackground | ImGuiWindowFlags_NoBringToFrontOnFocus |
                   ImGuiWindowFlags_NoScrollWithMouse);
  ImGui::PopStyleVar(2);
  if (panels_) {
    draw_panels(box);
  } else {
    draw_loading(box);
  }
  ImGui::End();
  draw_help(settings_);
  ImGui::Render();
}

bool App::is_idle() { return !is_moving_ && queries_.wait_until_idle({}); }

bool App::settle(std::chrono::milliseconds most, const std::function<void()>& begin_frame) {
  // An answer takes a frame to be shown, and may raise another question; layout takes two more.
  constexpr int kQuietFrames = 4;
  const auto deadline = std::chrono::steady_clock::now() + most;
  for (int quiet = 0; quiet < kQuietFrames && !failure_;) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    const std::uint64_t done = queries_.tasks_done();
    begin_frame();
    build_frame();
    quiet = is_idle() && queries_.tasks_done() == done ? quiet + 1 : 0;
    if (is_moving_) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    queries_.wait_until_idle(std::chrono::milliseconds(50));
  }
  return true;
}

}  // namespace pinscope::viewer
