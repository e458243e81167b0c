#pragma once

#include <algorithm>
#include <cmath>

#include "viewer/base/scene.h"

namespace pinscope::viewer {

// Between time and the screen.
struct Axis {
  float left = 0;
  float right = 0;
  TimeRange range;

  int columns() const { return std::max(1, static_cast<int>(right - left)); }
  double per_pixel() const { return static_cast<double>(range.length()) / columns(); }
  // Far outside is brought near, where a float is still exact.
  float x_of(Nanoseconds time) const {
    return left +
           static_cast<float>(std::clamp(static_cast<double>(time - range.begin) / per_pixel(),
                                         -1e4, columns() + 1e4));
  }
  Nanoseconds time_at(float x) const {
    return range.begin + std::llround((std::clamp(x, left, right) - left) * per_pixel());
  }
  Box across(const Box& row) const { return {left, row.top, right, row.bottom}; }
};

}  // namespace pinscope::viewer
