#include "analyzer/ledger/ledger.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "analyzer/ledger/saved_set.h"

namespace pinscope::analyzer {
namespace {

// The naive way copies the whole live set at each new peak. A block is known by its size.
TEST(Ledger, NamesTheSameHoldersAsACopyTakenAtThePeak) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    Ledger ledger;
    const Accounts accounts = {ledger.open_account(), ledger.open_account()};
    std::map<Bytes, BlockId> live;
    std::map<Bytes, bool> is_saved;
    std::map<Bytes, bool> copy_at_peak;
    std::map<Bytes, Purpose> last_purpose;
    Bytes total = 0;
    Bytes peak = 0;

    for (Bytes turn = 1; turn < 300; ++turn) {
      const unsigned action = live.empty() ? 0 : random() % 6;
      const auto chosen = std::next(live.begin(), live.empty() ? 0 : random() % live.size());
      if (action < 2) {
        Block block;
        block.accounts = accounts;
        block.requested = block.allocated = random() % 100 * 1000 + turn;
        live[block.requested] = ledger.add(block, 0, {});
        is_saved[block.requested] = false;
        total += block.requested;
        if (total > peak) std::tie(peak, copy_at_peak) = std::tie(total, is_saved);
      } else if (action < 4) {
        ledger.remove(chosen->second);
        total -= chosen->first;
        is_saved.erase(chosen->first);
        live.erase(chosen);
      } else if (action == 4) {
        is_saved[chosen->first] ^= true;
        ledger.set_state(chosen->second, {.is_saved = is_saved[chosen->first]});
      } else {
        ledger[chosen->second].purpose = last_purpose[chosen->first] = Purpose::gradient;
      }
    }
    for (const auto& [bytes, id] : live) ledger.remove(id);

    for (const AccountId account : accounts) {
      std::map<Bytes, bool> holders;
      for (const Holding& holder : ledger[account].holders_at_peak) {
        holders[holder.requested] = holder.state.is_saved;
        EXPECT_EQ(holder.purpose, last_purpose[holder.requested]);
      }
      ASSERT_EQ(ledger[account].peaks.allocated, peak);
      ASSERT_EQ(holders, copy_at_peak) << seed;
    }
  }
}

TEST(SavedSet, CountsAStorageOnceAndCreditsItsFirstSaver) {
  SavedSet saved;
  const BlockId block{1};
  EXPECT_TRUE(saved.hold(block, 100, false, {}));
  saved.credit(block, {.module = ModuleId{1}});
  EXPECT_FALSE(saved.hold(block, 100, false, {}));
  saved.credit(block, {.module = ModuleId{2}});
  EXPECT_FALSE(saved.let_go(block));
  EXPECT_TRUE(saved.let_go(block));
  EXPECT_EQ(saved.peak(), 100);
  ASSERT_EQ(saved.at_peak().size(), 1);
  EXPECT_EQ(saved.at_peak()[0].saver.module, ModuleId{1});
}

TEST(SavedSet, AParameterThatIsFoundLateLeavesThePeak) {
  SavedSet saved;
  saved.hold(BlockId{1}, 1000, false, {});
  saved.hold(BlockId{2}, 10, false, {});
  saved.discount(BlockId{1});
  saved.forget(BlockId{1});
  saved.forget(BlockId{2});
  EXPECT_EQ(saved.peak(), 10);
  EXPECT_EQ(saved.at_peak().size(), 1);
}

}  // namespace
}  // namespace pinscope::analyzer
