#include "trainer/distributed/launch.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

#include "trainer/base/error.h"

namespace pinscope::trainer {
namespace {

using Variables = std::map<std::string, std::string>;

Launch launched_with(const Variables& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  const std::shared_ptr<void> undo(nullptr, [&](void* /*nothing*/) {
    for (const auto& [name, value] : variables) unsetenv(name.c_str());
  });
  return launch_from_environment();
}

TEST(Launch, TakesTheFirstHostOfASlurmList) {
  EXPECT_EQ(first_host("gpu[03-05,9],cpu1"), "gpu03");
  EXPECT_EQ(first_host("a-1,b"), "a-1");
  EXPECT_EQ(first_host("r[2,4]n[07]-ib"), "r2n07-ib");
}

TEST(Launch, SrunNeedsNoAddressOrPort) {
  Variables task = {{"SLURM_STEP_NUM_TASKS", "8"}, {"SLURM_NTASKS", "16"},
                    {"SLURM_PROCID", "5"},         {"SLURM_LOCALID", "1"},
                    {"SLURM_JOB_ID", "77"},        {"SLURM_STEP_NODELIST", "n[2-3]"},
                    {"ENVIRONMENT", "BATCH"}};
  const Launch launch = launched_with(task);
  EXPECT_EQ(std::tuple(launch.rank, launch.ranks, launch.local_rank, launch.master_address),
            std::tuple(5, 8, 1, "n2"));
  task["SLURM_PROCID"] = "0";
  EXPECT_EQ(launched_with(task).master_port, launch.master_port);
  task["SLURM_JOB_ID"] = "78";
  EXPECT_NE(launched_with(task).master_port, launch.master_port);
}

TEST(Launch, ABatchScriptWithoutSrunIsOneProcess) {
  EXPECT_EQ(
      launched_with({{"SLURM_NTASKS", "4"}, {"SLURM_PROCID", "0"}, {"ENVIRONMENT", "BATCH"}}).ranks,
      1);
}

TEST(Launch, TorchrunInsideSrunDecides) {
  const Launch launch = launched_with({{"SLURM_STEP_NUM_TASKS", "2"},
                                       {"SLURM_PROCID", "1"},
                                       {"RANK", "6"},
                                       {"WORLD_SIZE", "8"},
                                       {"LOCAL_RANK", "2"},
                                       {"MASTER_ADDR", "a"}});
  EXPECT_EQ(std::tuple(launch.rank, launch.ranks, launch.local_rank), std::tuple(6, 8, 2));
}

TEST(Launch, RefusesWhatCannotMeet) {
  EXPECT_THROW(launched_with({{"RANK", "0"}, {"WORLD_SIZE", "2"}}), InputError);
  EXPECT_THROW(launched_with({{"RANK", "2"}, {"WORLD_SIZE", "2"}, {"MASTER_ADDR", "a"}}),
               InputError);
}

}  // namespace
}  // namespace pinscope::trainer
