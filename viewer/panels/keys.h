// The keys, and the overlay that lists them.
#pragma once

#include "viewer/base/scene.h"

namespace pinscope::viewer {

// `focus` is what zooming keeps in place. True while a key is held that moves the view.
bool handle_keys(Scene& scene, Nanoseconds focus);
void draw_help(Settings& settings);

}  // namespace pinscope::viewer
