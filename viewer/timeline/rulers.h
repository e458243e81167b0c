// The strip that shows the whole trace, and the time scale under it.
#pragma once

#include "viewer/timeline/track_plot.h"

namespace pinscope::viewer {

class Overview {
 public:
  // Dragging on it chooses what is in view.
  void draw(Scene& scene, const Box& row, const Axis& view);

 private:
  Query<std::pair<TrackId, int>, Cells> cells_;
};

// With the findings' marks, which can be clicked, the cursor and the selected range.
void draw_ruler(Scene& scene, const Box& row, const Axis& axis);

ImU32 severity_colour(analyzer::Severity severity);

}  // namespace pinscope::viewer
