// The window, which draws only when something has happened.

#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>
#include <imgui_impl_glfw.h>
#include <imgui_impl_opengl3.h>
#include <imgui_internal.h>

#include "text/printable.h"
#include "text/shell.h"
#include "viewer/app.h"
#include "viewer/base/probe.h"
#include "viewer/options.h"

namespace pinscope::viewer {
namespace {

std::string last_glfw_error;
std::optional<std::string> dropped_path;

std::runtime_error cannot_show(const Options& options, const std::string& cause) {
  return std::runtime_error(
      fmt::format("{}; for a file to open in a browser, run: pinscope report {} --html report.html",
                  cause, shell_quoted(options.trace)));
}

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

float scale_of_screen() {
  if (is_set("GDK_SCALE")) {
    const float asked = std::strtof(std::getenv("GDK_SCALE"), nullptr);
    if (asked >= 1 && asked <= 4 && glfwGetPlatform() == GLFW_PLATFORM_X11) return asked;
  }
  GLFWmonitor* monitor = glfwGetPrimaryMonitor();
  return monitor != nullptr
             ? std::clamp(ImGui_ImplGlfw_GetContentScaleForMonitor(monitor), 1.0F, 4.0F)
             : 1;
}

// GLFW calls it between frames, which is when the style may change.
void handle_window_key(GLFWwindow* window, int key, int scancode, int action, int modifiers) {
  if (action == GLFW_RELEASE || (modifiers & GLFW_MOD_CONTROL) == 0) return;
  const char* printed = glfwGetKeyName(key, scancode);
  const std::string_view name = printed != nullptr ? printed : "";
  if (name == "q" || name == "w") glfwSetWindowShouldClose(window, GLFW_TRUE);
  if (name == "=" || name == "+") set_scale(std::min(scale() + 0.125F, 4.0F));
  if (name == "-") set_scale(std::max(scale() - 0.125F, 0.5F));
}

GLFWwindow* open_window(const Options& options) {
  if (!is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
    throw cannot_show(options, "there is no display");
  glfwSetErrorCallback([](int /*code*/, const char* text) { last_glfw_error = text; });
  // Where both are there, X11 gives a title bar with no further library.
  if (is_set("DISPLAY")) glfwInitHint(GLFW_PLATFORM, GLFW_PLATFORM_X11);
  if (glfwInit() == GLFW_FALSE)
    throw cannot_show(options, fmt::format("the display cannot be used ({})", last_glfw_error));

  set_scale(options.scale.value_or(scale_of_screen()));
  std::array<int, 2> room = {INT16_MAX, INT16_MAX};
  if (GLFWmonitor* monitor = glfwGetPrimaryMonitor())
    glfwGetMonitorWorkarea(monitor, nullptr, nullptr, &room[0], &room[1]);
  glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
  glfwWindowHint(GLFW_CONTEXT_VERSION_MINOR, 0);
  glfwWindowHint(GLFW_DEPTH_BITS, 0);
  glfwWindowHint(GLFW_STENCIL_BITS, 0);
  GLFWwindow* window =
      glfwCreateWindow(std::min<int>(px(options.width), std::max(room[0], 640)),
                       std::min<int>(px(options.height), std::max(room[1], 480)),
                       printable(options.trace + " - pinscope").c_str(), nullptr, nullptr);
  if (window == nullptr)
    throw cannot_show(options, fmt::format("the display has no OpenGL 3 ({})", last_glfw_error));
  glfwMakeContextCurrent(window);
  glfwSwapInterval(1);
  glfwSetDropCallback(window, [](GLFWwindow*, int count, const char** paths) {
    if (count > 0) dropped_path = paths[0];
  });
  glfwSetKeyCallback(window, handle_window_key);
  ImGui_ImplGlfw_InitForOpenGL(window, true);
  if (!ImGui_ImplOpenGL3_Init("#version 130"))
    throw cannot_show(options, "OpenGL could not be loaded");
  return window;
}

// A table's header misses a click unless it was hovered a frame earlier. Over a remote display, or
// with slow frames, the move and the click come together, so the click waits for the next frame.
void build_frame_before_click(App& app) {
  ImVector<ImGuiInputEvent>& queue = ImGui::GetCurrentContext()->InputEventsQueue;
  auto* move = std::ranges::find(queue, ImGuiInputEventType_MousePos, &ImGuiInputEvent::Type);
  auto* click =
      std::ranges::find(move, queue.end(), ImGuiInputEventType_MouseButton, &ImGuiInputEvent::Type);
  const std::vector<ImGuiInputEvent> later(click, queue.end());
  queue.shrink(static_cast<int>(click - queue.begin()));
  app.build_frame();
  for (const ImGuiInputEvent& event : later) queue.push_back(event);
}

}  // namespace

void run_window(const Options& options) {
  // An event takes a few frames to work through ImGui's queue and layout.
  constexpr int kFramesAfterAnEvent = 3;
  constexpr int kMostUnshownFrames = 16;
  start_imgui(options.folder);
  GLFWwindow* window = open_window(options);
  std::atomic<bool> has_news = false;
  App app(options.trace, options.compared, [&] {
    has_news = true;
    glfwPostEmptyEvent();
  });
  const auto begin_frame = [] {
    ImGui_ImplOpenGL3_NewFrame();
    ImGui_ImplGlfw_NewFrame();
  };
  const auto has_input = [] { return !ImGui::GetCurrentContext()->InputEventsQueue.empty(); };

  for (int due = kFramesAfterAnEvent, frame = 0; glfwWindowShouldClose(window) == GLFW_FALSE;
       ++frame) {
    if (due > 0 || app.is_moving()) {
      glfwWaitEventsTimeout(app.scene() == nullptr ? 0.05 : app.is_moving() ? 0.008 : 0.0);
    } else if (app.watches_a_job() || ImGui::GetIO().WantTextInput) {
      glfwWaitEventsTimeout(0.25);
    } else {
      glfwWaitEvents();
    }
    due = has_news.exchange(false) || has_input() ? kFramesAfterAnEvent : std::max(due - 1, 0);
    if (dropped_path) app.compare_with(*std::exchange(dropped_path, std::nullopt));

    begin_frame();
    build_frame_before_click(app);
    // ImGui takes one key a frame, and with software OpenGL each picture is slow.
    for (int extra = 0; extra < kMostUnshownFrames && has_input() && !app.is_fresh(); ++extra) {
      begin_frame();
      build_frame_before_click(app);
    }
    if (app.is_fresh()) app.settle(std::chrono::milliseconds(300), begin_frame);
    if (app.failure()) throw std::runtime_error(*app.failure());
    ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData());
    glfwSwapBuffers(window);

    probe::value("frame", frame);
    probe::value("scale", scale());
    probe::value("settled", static_cast<int>(due == 0 && app.is_idle() && !has_news));
    probe::publish_frame();
  }
  glfwHideWindow(window);
}

}  // namespace pinscope::viewer
