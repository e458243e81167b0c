// Which tracks and lanes are shown, in what order and how tall.
#pragma once

#include "viewer/base/scene.h"

namespace pinscope::viewer {

// More ranks than these are left out unless they are asked for.
inline constexpr std::size_t kRanksShown = 4;

struct Row {
  enum Kind : std::uint8_t { track, lane, loader } kind = track;
  std::uint32_t id = 0;  // a TrackId, LaneId or LoaderId
  float top = 0;
  float height = 0;
};

// Tracks grow to fill `room`.
std::vector<Row> lay_out_rows(const Scene& scene, float room);

}  // namespace pinscope::viewer
