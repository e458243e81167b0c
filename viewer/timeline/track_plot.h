// One track: its stacked bands, its lines, and its tooltip.
#pragma once

#include "viewer/timeline/axis.h"

namespace pinscope::viewer {

// The cell at each pixel column; null where the answer at hand does not reach.
using PixelCells = std::vector<const Cell*>;
// The cells were asked for `asked`, and are drawn later by `shift`.
PixelCells by_pixel(const Cells& cells, const TimeRange& asked, const Axis& axis,
                    Nanoseconds shift = 0);

struct TrackPicture {
  TrackId id = kNoTrack;
  PixelCells cells;
  PixelCells compared;  // empty without a second trace
  Bytes top = 0;        // of the vertical scale
};

void draw_bands(const Box& box, const PixelCells& cells, Bytes top, Grouping grouping,
                const Legend* labels);
void draw_track(const Scene& scene, const TrackPicture& picture, const Axis& axis, const Box& row);

// The highest near that column, so that a thin peak is easy to hit.
const Cell* cell_near(const PixelCells& cells, int column);
void show_track_tooltip(const Scene& scene, const TrackPicture& picture, const Axis& axis, float x);

// A line for each band that holds something, largest first, and then rounding and cached.
void list_bands(const Scene& scene, const Track& track, const Cell& cell);

}  // namespace pinscope::viewer
