// The rows on one time axis, and what the mouse does to them.
#pragma once

#include "viewer/timeline/picture.h"
#include "viewer/timeline/rulers.h"

namespace pinscope::viewer {

class TimelinePanel {
 public:
  void draw(Scene& scene, const Box& box);
  // What the keys zoom about: the pointer if it is over the rows, or else the cursor.
  Nanoseconds focus(const Scene& scene) const;

 private:
  void draw_rows(Scene& scene, const Box& box, Axis axis);
  void move_by_mouse(Scene& scene, const Axis& axis);
  void point_by_mouse(Scene& scene, const Row& row, const Axis& axis);
  void draw_block_life(const Scene& scene, const Box& row, TrackId track, const Axis& axis);

  Overview overview_;
  Picture picture_;
  Query<std::pair<Tick, Tick>, TimeRange> block_life_;
  std::optional<Nanoseconds> pointer_;
  std::optional<Row> pressed_row_;
  bool drag_pans_ = false;
};

}  // namespace pinscope::viewer
