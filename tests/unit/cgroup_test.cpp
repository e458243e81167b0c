#include "cli/sampling/cgroup.h"

#include "tests/unit/scratch_trace.h"

namespace pinscope::cli {
namespace {

class Cgroup : public ::testing::Test {
 protected:
  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((folder_.path() / name).parent_path());
    std::ofstream(folder_.path() / name) << text;
  }

  format::HostSample sample(const std::string& memberships, const std::string& root,
                            const std::string& type_and_options) {
    format::HostSample sample = {};
    MemoryCgroup(memberships, "30 20 0:26 " + root + " " + folder_.path().string() +
                                  " rw shared:4 - " + type_and_options + "\n")
        .sample(sample);
    return sample;
  }

  testing::ScratchFolder folder_;
};

TEST_F(Cgroup, TheLimitOfAJobHoldsForItsSteps) {
  write("job/memory.max", "1000\n");
  write("job/memory.current", "700\n");
  write("job/step/memory.max", "max\n");
  write("job/step/memory.events", "oom 5\noom_kill 2\n");
  const format::HostSample seen = sample("0::/job/step\n", "/", "cgroup2 cgroup2 rw");
  EXPECT_EQ(seen.cgroup_limit, 1000);
  EXPECT_EQ(seen.cgroup_usage, 700);
  EXPECT_EQ(seen.cgroup_oom_kills, 2);
}

TEST_F(Cgroup, Version1InAContainerWithNoLimit) {
  write("memory.limit_in_bytes", "9223372036854771712\n");
  write("memory.usage_in_bytes", "300\n");
  write("memory.oom_control", "oom_kill_disable 1\noom_kill 0\n");
  const format::HostSample seen =
      sample("4:memory:/docker/a\n0::/\n", "/docker/a", "cgroup cgroup rw,memory");
  EXPECT_EQ(seen.cgroup_limit, std::nullopt);
  EXPECT_EQ(seen.cgroup_usage, 300);
  EXPECT_EQ(seen.cgroup_oom_kills, 0);
}

}  // namespace
}  // namespace pinscope::cli
