#include "analyzer/history/history.h"

#include <gtest/gtest.h>

#include <random>

namespace pinscope::analyzer {
namespace {

Bytes live_at(const History& history, Tick tick) {
  Bytes sum = 0;
  for (const BlockLife& life : history.blocks) sum += life.is_live_at(tick) ? life.requested : 0;
  return sum;
}

TEST(History, ThinningKeepsTheLiveSetWhereItSaysThatItIsExact) {
  Ledger ledger;
  History whole;
  Block block;
  block.accounts = {ledger.open_account(), ledger.open_account()};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test has to repeat
  std::vector<BlockId> live;
  while (ledger.tick() < 20'000 || !live.empty()) {
    if (ledger.tick() < 20'000 && (live.size() < 20 || random() % 2 == 0)) {
      block.requested = block.allocated = 1 + random() % 1000;
      live.push_back(ledger.add(block, 0, {}));
    } else {
      std::swap(live[random() % live.size()], live.back());
      whole.retire(ledger, live.back(), 0);
      live.pop_back();
    }
  }
  History thinned = whole;
  thinned.thin(std::array<Tick, 1>{7000}, 300);
  EXPECT_LT(thinned.blocks.size(), whole.blocks.size() / 4);
  EXPECT_FALSE(thinned.is_exact_at(12'000));
  for (const Tick tick : {Tick{1}, Tick{6800}, Tick{7200}, ledger.tick()})
    EXPECT_TRUE(thinned.is_exact_at(tick));
  for (Tick tick = 0; tick < ledger.tick(); tick += 13) {
    if (thinned.is_exact_at(tick)) {
      ASSERT_EQ(live_at(thinned, tick), live_at(whole, tick)) << tick;
    }
  }
}

TEST(History, AMillionStepsTakeFewBeatsAndTheLastIsExact) {
  std::vector<Beat> beats;
  for (std::uint64_t step = 1; step <= 1'000'003; ++step)
    add_beat(beats, {{step * 10}, step}, Keep::windows);
  EXPECT_LE(beats.size(), 1 << 14);
  EXPECT_EQ(beats.back().number, 1'000'003);
  for (std::size_t i = 1; i < beats.size(); ++i)
    ASSERT_LE(beats[i].number - beats[i - 1].number, 128);
}

}  // namespace
}  // namespace pinscope::analyzer
