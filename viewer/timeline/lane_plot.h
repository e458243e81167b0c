// One lane of steps, phases or batches.
#pragma once

#include "viewer/timeline/axis.h"

namespace pinscope::viewer {

// In pixels; what is narrower is joined with its neighbours.
float narrowest_span(LaneKind kind);

void draw_lane(const Scene& scene, LaneId id, std::span<const Stretch> stretches, const Axis& axis,
               const Box& row);
void draw_loader_heading(const Scene& scene, analyzer::LoaderId id, const Box& row);

const Stretch* stretch_at(std::span<const Stretch> stretches, const Axis& axis, float x);
void show_lane_tooltip(const Scene& scene, const Stretch& stretch);

}  // namespace pinscope::viewer
