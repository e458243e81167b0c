// The whole window, as ImGui calls. It knows nothing of what displays them.
#pragma once

#include "viewer/panels/details.h"
#include "viewer/panels/sidebar.h"
#include "viewer/timeline/timeline_panel.h"

namespace pinscope::viewer {

class App {
 public:
  // `wake` is called from other threads when there is something new to draw.
  App(std::string trace, const std::string& compared, const std::function<void()>& wake);

  // From ImGui::NewFrame() to ImGui::Render().
  void build_frame();
  void compare_with(const std::string& path);

  // Once this is set, there is nothing to show.
  const std::optional<std::string>& failure() const { return failure_; }
  std::optional<std::string> comparison_error() const { return comparison_.error(); }
  // Whether frames change without any input.
  bool is_moving() const { return is_moving_; }
  bool watches_a_job() const {
    return document_.liveness() != format::Liveness::ended || document_.has_more();
  }
  // Builds frames until one shows all that was asked for, or that much time has passed.
  bool settle(std::chrono::milliseconds most, const std::function<void()>& begin_frame);
  // The trace has just been read, so the panels are still empty.
  bool is_fresh() const { return is_fresh_; }
  bool is_idle();

  // Null while the trace is read.
  Scene* scene() { return panels_ ? &panels_->scene : nullptr; }

 private:
  // All that refers to one reading of the trace.
  struct Panels {
    explicit Panels(App& app);

    Scene scene;
    TimelinePanel timeline;
    Details details;
    WhatIfPanel what_if;
  };

  void take_new_reading();
  void draw_heading(Scene& scene, const Box& box);
  void draw_panels(const Box& box);
  void draw_loading(const Box& box) const;

  std::function<void()> wake_;
  Document document_;
  Comparison comparison_;
  Settings settings_;
  Worker queries_;
  std::unique_ptr<Panels> panels_;
  std::optional<std::string> failure_;
  float sidebar_width_ = 390;  // before scaling
  float details_share_ = 0.31F;
  bool is_moving_ = true;
  bool is_fresh_ = false;
};

}  // namespace pinscope::viewer
