#include <png.h>

#include "text/file.h"
#include "viewer/app.h"
#include "viewer/base/probe.h"
#include "viewer/offscreen.h"
#include "viewer/options.h"

namespace pinscope::viewer {

void take_screenshot(const Options& options) {
  start_imgui(options.folder);
  set_scale(options.scale.value_or(1));
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = static_cast<png_uint_32>(px(options.width)),
                     .height = static_cast<png_uint_32>(px(options.height)),
                     .format = PNG_FORMAT_RGB};
  start_offscreen(image.width, image.height);
  App app(options.trace, options.compared, [] {});
  app.settle(std::chrono::days(1), [] {});
  if (app.failure()) throw std::runtime_error(*app.failure());
  if (app.comparison_error()) throw std::runtime_error(*app.comparison_error());
  probe::publish_frame();

  const std::vector<std::uint8_t> pixels = rasterise(*ImGui::GetDrawData());
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    throw std::runtime_error(fmt::format("cannot make the picture: {}", image.message));
  replace_file(options.screenshot, {png.data(), size});
}

}  // namespace pinscope::viewer
