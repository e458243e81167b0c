#include "trainer/data/plan.h"

#include <algorithm>
#include <set>

#include "tests/trainer/scratch_file.h"

namespace pinscope::trainer {
namespace {

// Structure i is a chain of i + 1 atoms.
class PlanTest : public testing::Test {
 protected:
  static std::string chains() {
    std::string text;
    for (int atoms = 1; atoms <= 30; ++atoms) {
      text += fmt::format("{}\nenergy=1\n", atoms);
      for (int atom = 0; atom < atoms; ++atom) text += fmt::format("H {} 0 0\n", atom);
    }
    return text;
  }

  std::vector<Work> all_work(Position start = {}, int rank = 0, int ranks = 1) const {
    Plan plan(dataset, config, start, rank, ranks);
    std::vector<Work> all;
    while (std::optional<Work> work = plan.next()) all.push_back(*work);
    return all;
  }

  static std::int64_t atoms_in(const Indices& structures) {
    std::int64_t atoms = 0;
    for (const std::int64_t index : structures) atoms += index + 1;
    return atoms;
  }

  ScratchFile file{chains()};
  Config config = {.data = {.path = file.path, .validation = 0.2, .batch_size = 5},
                   .train = {.steps = 10, .validate_every = 0}};
  Dataset dataset{config.data};
};

TEST_F(PlanTest, AnEpochHasEachTrainingStructureOnceInANewOrder) {
  std::array<Indices, 2> epochs;
  for (const Work& work : all_work()) {
    std::ranges::copy(work.structures, std::back_inserter(epochs.at(work.position.epoch)));
  }
  const Split split = split_of(dataset, config);
  EXPECT_NE(epochs[0], epochs[1]);
  EXPECT_TRUE(std::ranges::is_permutation(epochs[0], epochs[1]));
  std::set<std::int64_t> all(epochs[0].begin(), epochs[0].end());
  EXPECT_EQ(epochs[0].size(), 24);
  all.insert(split.validation.begin(), split.validation.end());
  EXPECT_EQ(all.size(), 30);
}

TEST_F(PlanTest, OnlyALoneStructureExceedsTheAtomBudget) {
  config.data.max_atoms = 25;
  config.train.steps = 40;
  const std::vector<Work> all = all_work();
  for (const Work& work : all) {
    EXPECT_EQ(work.atoms, atoms_in(work.structures));
    EXPECT_TRUE(work.atoms <= 25 || work.structures.size() == 1);
  }
  EXPECT_TRUE(
      std::ranges::any_of(all, [](const Work& work) { return work.structures.size() > 1; }));
}

TEST_F(PlanTest, RanksGetWholeStructuresOfAboutEqualSize) {
  config.data.batch_size = 24;
  const Indices whole = all_work().front().structures;
  Indices joined;
  for (int rank = 0; rank < 3; ++rank) {
    const Indices share = all_work({}, rank, 3).front().structures;
    EXPECT_NEAR(3 * atoms_in(share), atoms_in(whole), 0.05 * atoms_in(whole));
    std::ranges::copy(share, std::back_inserter(joined));
  }
  EXPECT_TRUE(std::ranges::is_permutation(joined, whole));
}

TEST_F(PlanTest, GoesOnFromAnyPosition) {
  const std::vector<Work> whole = all_work();
  for (std::size_t taken = 1; taken < whole.size(); ++taken) {
    const std::vector<Work> rest = all_work(whole[taken - 1].position);
    EXPECT_TRUE(std::ranges::equal(rest, std::span(whole).subspan(taken), {}, &Work::structures,
                                   &Work::structures));
  }
}

}  // namespace
}  // namespace pinscope::trainer
