// Times the viewer on a trace, from the first event to ImGui's draw lists. See docs/viewer.md.
//
// usage: viewer_speed FONT_FOLDER TRACE
//
// Run it twice. The first run makes the index, and the second shows what a user gets from then on.

#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <random>

#include "viewer/app.h"
#include "viewer/offscreen.h"

namespace {

using namespace pinscope::viewer;

double milliseconds(clockid_t clock) {
  timespec now = {};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

template <class Work>
double timed(clockid_t clock, const Work& work) {
  const double start = milliseconds(clock);
  work();
  return milliseconds(clock) - start;
}

std::string spread_of(std::vector<double> times) {
  std::ranges::sort(times);
  return fmt::format("median {:6.2f} ms, most {:6.2f} ms", times[times.size() / 2], times.back());
}

void settle(App& app) {
  app.settle(std::chrono::hours(1), [] {});
  if (app.failure()) throw std::runtime_error(*app.failure());
}

// Each jump is to a place that has not been seen, and is followed by a short pan.
void time_frames(App& app, Nanoseconds length, std::mt19937_64& random) {
  constexpr int kJumps = 12;
  constexpr int kFramesOfPanning = 10;
  Scene& scene = *app.scene();
  std::vector<double> frames;
  std::vector<double> waits;
  for (int jump = 0; jump < kJumps; ++jump) {
    const auto begin = static_cast<Nanoseconds>(random() % (scene.catalog.end - length + 1));
    scene.show({begin, begin + length});
    waits.push_back(timed(CLOCK_MONOTONIC, [&] {
      frames.push_back(timed(CLOCK_THREAD_CPUTIME_ID, [&] { app.build_frame(); }));
      scene.worker.wait_until_idle(std::chrono::hours(1));
    }));
    for (int frame = 0; frame < kFramesOfPanning; ++frame) {
      scene.pan(length / 100);
      frames.push_back(timed(CLOCK_THREAD_CPUTIME_ID, [&] { app.build_frame(); }));
    }
    settle(app);
  }
  fmt::print("{:>10} in view: frame CPU {}; complete after a jump {}\n",
             scene.duration_text(length), spread_of(frames), spread_of(waits));
}

void time_live_sets(App& app, std::mt19937_64& random) {
  Scene& scene = *app.scene();
  std::vector<double> times;
  std::size_t most = 0;
  for (int i = 0; i < 200; ++i) {
    const Cursor cursor = {scene.cursor.track,
                           static_cast<Nanoseconds>(random() % scene.catalog.end)};
    times.push_back(timed(CLOCK_MONOTONIC, [&] {
      most = std::max(most, scene.opened->timeline->at(cursor).blocks.size());
    }));
  }
  fmt::print("live set, of up to {} blocks: {}\n", most, spread_of(times));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    fmt::print(stderr, "usage: viewer_speed FONT_FOLDER TRACE\n");
    return 2;
  }
  const double start = milliseconds(CLOCK_MONOTONIC);
  start_imgui(argv[1]);
  start_offscreen(1920, 1080);
  App app(argv[2], "", [] {});
  settle(app);
  const Scene& scene = *app.scene();
  fmt::print("{} events; index of {}, {}\n", scene.catalog.events,
             human_bytes(scene.opened->timeline->file().size()),
             scene.opened->job ? "made now" : "cached");
  fmt::print("first picture: {:.2f} s\n", (milliseconds(CLOCK_MONOTONIC) - start) / 1e3);

  std::mt19937_64 random(std::random_device{}());
  time_live_sets(app, random);
  for (Nanoseconds length = scene.catalog.end; length >= 10'000; length /= 5)
    time_frames(app, length, random);
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("peak memory: {}\n", human_bytes(usage.ru_maxrss * 1024));
}
