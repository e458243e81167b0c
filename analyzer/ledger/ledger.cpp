#include "analyzer/ledger/ledger.h"

#include <algorithm>

namespace pinscope::analyzer {

AccountId Ledger::open_account() {
  accounts_.emplace_back();
  return static_cast<AccountId>(accounts_.size() - 1);
}

BlockId Ledger::add(const Block& block, Microseconds time, const StepCounts& steps) {
  const BlockId id = blocks_.add(block);
  blocks_[id].born = ++tick_;
  blocks_[id].born_time = time;
  if (block.accounts[kWhole] == AccountId::none) return id;
  for (const AccountId account_id : block.accounts) {
    Account& account = accounts_[index(account_id)];
    account.now.requested += block.requested;
    account.now.allocated += block.allocated;
    if (account.now.requested > account.peaks.requested) {
      account.peaks.requested = account.now.requested;
      account.requested_peak_tick = tick_;
    }
    if (account.now.allocated > account.peaks.allocated) {
      account.peaks.allocated = account.now.allocated;
      // A block's memory is reserved even where the call that reserved it went unseen.
      account.reserved_at_peak = std::max(account.now.reserved, account.now.allocated);
      account.peaks.reserved = std::max(account.peaks.reserved, account.reserved_at_peak);
      account.peak_tick = tick_;
      account.peak_moment = {time, block.process, block.context.phase, steps};
      account.holders_at_peak.clear();
    }
  }
  return id;
}

void Ledger::remove(BlockId id) {
  Block& block = blocks_[id];
  for (const Scale scale : {kWhole, kProcess}) {
    if (block.accounts[scale] == AccountId::none) continue;
    Account& account = accounts_[index(block.accounts[scale])];
    account.now.requested -= block.requested;
    account.now.allocated -= block.allocated;
    if (block.born <= account.peak_tick) {
      Holding& holding = account.holders_at_peak.emplace_back(static_cast<const Holding&>(block));
      if (block.kept_for_peak[scale] == account.peak_tick) {
        holding.state = block.state_at_peak[scale];
      }
    }
  }
  block.born = 0;
  blocks_.remove(id);
}

void Ledger::set_state(BlockId id, BlockState state) {
  Block& block = blocks_[id];
  for (const Scale scale : {kWhole, kProcess}) {
    const Tick peak = accounts_[index(block.accounts[scale])].peak_tick;
    if (block.born <= peak && block.kept_for_peak[scale] != peak) {
      block.kept_for_peak[scale] = peak;
      block.state_at_peak[scale] = block.state;
    }
  }
  if (state.is_saved && block.saved_from == 0) block.saved_from = ++tick_;
  if (block.state.is_saved && !state.is_saved) block.saved_until = ++tick_;
  if (state.has_left_slot && block.left_slot == 0) block.left_slot = ++tick_;
  block.state = state;
}

void Ledger::reserve(const Accounts& accounts, Bytes bytes) {
  for (const AccountId id : accounts) {
    Account& account = accounts_[index(id)];
    account.now.reserved += bytes;
    if (account.now.reserved > account.peaks.reserved) {
      account.peaks.reserved = account.now.reserved;
      account.reserved_peak_tick = tick_;
    }
  }
}

void Ledger::unreserve(const Accounts& accounts, Bytes bytes) {
  for (const AccountId id : accounts) accounts_[index(id)].now.reserved -= bytes;
}

}  // namespace pinscope::analyzer
