#include "tests/trainer/scratch_file.h"
#include "trainer/config/keys.h"
#include "trainer/config/load.h"

namespace pinscope::trainer {
namespace {

using Words = std::vector<std::string>;

std::string config_refusal(std::string_view yaml, const Words& overrides = {}) {
  const ScratchFile file(yaml);
  return file.refusal([&] { load_config(file.path, overrides); });
}

TEST(Config, OverridesComeAfterTheFile) {
  const ScratchFile file(
      "model:\n  l_max: 3\n  edge_mlp: [4, 5]\ndata.water.boxes: 7\ntrain:\n  steps: 9\n");
  const Config config = load_config(file.path, Words{"model.l_max=1", "model.two_body_mlp=8/16",
                                                     "train.steps=", "train.seed=1e3"});
  EXPECT_EQ(config.model.l_max, 1);
  EXPECT_EQ(config.model.edge_mlp, (std::vector<std::int64_t>{4, 5}));
  EXPECT_EQ(config.model.two_body_mlp, (std::vector<std::int64_t>{8, 16}));
  EXPECT_EQ(config.data.water_boxes, 7);
  EXPECT_EQ(config.train.steps, Config{}.train.steps);
  EXPECT_EQ(config.train.seed, 1000);
}

TEST(Config, ReadsAFileAsWindowsSavesItAndPeopleTypeIt) {
  const ScratchFile clean("model:\n  l_max: 1\n  parity: restricted\ndata:\n  batch_size: 3\n");
  const ScratchFile typed(
      "\xef\xbb\xbf---\r\nModel:\r\n  L_Max: '1'  # low\r\n  PARITY: Restricted\r\nmemory:\r\n"
      "data:\r\n  batch-size: 3.0\r\n  path:\r\n\r\n\r\n");
  EXPECT_EQ(recipe_of(load_config(typed.path, {})), recipe_of(load_config(clean.path, {})));
  EXPECT_NE(recipe_of(load_config(clean.path, {})), recipe_of(Config{}));
}

TEST(Config, ExpandsVariablesInPaths) {
  setenv("TRAINER_TEST_FOLDER", "/fast", 1);
  const ScratchFile file("data:\n  workdir: ${TRAINER_TEST_FOLDER}/a$TRAINER_TEST_FOLDER/$\n");
  EXPECT_EQ(load_config(file.path, {}).data.workdir, "/fast/a/fast/$");
  EXPECT_EQ(config_refusal("data:\n  workdir: $TRAINER_TEST_UNSET\n"),
            "FILE:2: data.workdir uses $TRAINER_TEST_UNSET, which is not set");
}

TEST(Config, NamesTheNearestKey) {
  for (const auto& [typed, meant] :
       std::map<std::string, std::string>{{"data.numworkers", "data.num_workers"},
                                          {"num_workers", "data.num_workers"},
                                          {"data.workers", "data.num_workers"},
                                          {"train.batch_size", "data.batch_size"},
                                          {"model.lmax", "model.l_max"}}) {
    EXPECT_EQ(config_refusal("", {typed + "=1"}),
              fmt::format("unknown key '{}'; did you mean {}?", typed, meant));
  }
  EXPECT_EQ(config_refusal("\nmodle:\n  layers: 2\n"),
            "FILE:3: unknown key 'modle.layers'; did you mean model.layers?");
}

TEST(Config, NamesTheLineAndTheCause) {
  EXPECT_EQ(config_refusal("model:\n  l_max: 4\n"),
            "FILE:2: model.l_max takes a whole number from 0 to 3, not '4'");
  EXPECT_EQ(config_refusal("device: gpu\n"),
            "FILE:1: device takes one of auto, cpu, cuda, not 'gpu'");
  EXPECT_EQ(config_refusal("device: cpu\nDevice: cuda\n"), "FILE:2: device is set twice");
  EXPECT_EQ(config_refusal("", {"memory.offload=maybe"}),
            "memory.offload takes true or false, not 'maybe'");
  EXPECT_EQ(config_refusal("", {"train.steps"}),
            "train.steps needs a value, as in train.steps=VALUE");
  EXPECT_EQ(config_refusal("", {"model.cutoff=nan"}),
            "model.cutoff takes a number from 0.01 to 1000, not 'nan'");
  EXPECT_TRUE(config_refusal("a: b\n c: [\n").starts_with("FILE:2: not valid YAML"));
  EXPECT_TRUE(config_refusal("data:\n\twater:\n\t\tboxes: 1\n").ends_with("spaces, not tabs"));
  EXPECT_TRUE(config_refusal("3\nH 0 0 0\n").starts_with("FILE:1: expected settings in YAML"));
  EXPECT_TRUE(config_refusal("data: &loop\n  water: *loop\n").starts_with("FILE:2: unknown key"));
}

}  // namespace
}  // namespace pinscope::trainer
