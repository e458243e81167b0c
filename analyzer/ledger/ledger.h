// The one ledger: every live block, the totals of each space, and who held each peak.
//
// It takes one pass and constant work for each event. A peak is only noted when it is reached; its
// holders are collected as they leave. So each has the purpose that was learnt over its whole life,
// and the state that it had at the peak.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/ledger/block.h"
#include "analyzer/ledger/step_counts.h"
#include "analyzer/model/pool.h"

namespace pinscope::analyzer {

struct Moment {
  Microseconds time = 0;
  ProcessId process = {};
  Phase phase = Phase::setup;
  StepCounts steps;
};

struct Sizes {
  Bytes requested = 0;
  Bytes allocated = 0;
  Bytes reserved = 0;
};

struct Account {
  Sizes now;
  Sizes peaks;  // each at its own moment

  // When allocated first reached its peak.
  Tick peak_tick = 0;
  Moment peak_moment;
  Bytes reserved_at_peak = 0;
  std::vector<Holding> holders_at_peak;  // whole once every block has been removed

  Tick requested_peak_tick = 0;
  Tick reserved_peak_tick = 0;
};

class Ledger {
 public:
  AccountId open_account();
  const Account& operator[](AccountId id) const { return accounts_[index(id)]; }

  // Adding may move other blocks.
  BlockId add(const Block& block, Microseconds time, const StepCounts& steps);
  void remove(BlockId id);
  void set_state(BlockId id, BlockState state);

  // Its sizes and state change only through the functions above.
  Block& operator[](BlockId id) { return blocks_[id]; }
  BlockRef ref(BlockId id) const { return {id, blocks_[id].born}; }
  bool is_live(BlockRef ref) const { return ref.born != 0 && blocks_[ref.id].born == ref.born; }

  template <class Visit>
  void for_each_live(const Visit& visit) const {
    for (const Block& block : blocks_.values()) {
      if (block.born != 0) visit(block);
    }
  }

  // Gives anything else that happens its own place among the ledger's changes.
  Tick next_tick() { return ++tick_; }
  Tick tick() const { return tick_; }

  void reserve(const Accounts& accounts, Bytes bytes);
  void unreserve(const Accounts& accounts, Bytes bytes);

 private:
  Pool<BlockId, Block> blocks_;
  std::vector<Account> accounts_ = std::vector<Account>(1);
  Tick tick_ = 0;
};

}  // namespace pinscope::analyzer
