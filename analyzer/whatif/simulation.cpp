#include "analyzer/whatif/simulation.h"

#include <algorithm>
#include <bit>

#include "analyzer/whatif/allocators.h"
#include "format/layout.h"

namespace pinscope::analyzer {
namespace {

// In the order in which they happen at one position.
enum class Action : std::uint8_t { take, save, leave_slot, let_go, free, empty_cache };

struct Step {
  Position position = 0;
  Action action = Action::take;
  std::uint32_t subject = 0;  // a life, or the segment whose end shows that the cache was emptied
  auto operator<=>(const Step&) const = default;
};

// One process's use of one memory.
struct Share {
  Accounts accounts = {};
  DeviceAllocator device;
  PinnedAllocator pinned;
  Bytes direct = 0;  // reserved without an allocator
  Bytes reserved = 0;
};

// The pinned cache stays, so every pass after the first has all of it beside its workers' batches.
struct HostSum {
  Bytes pinned = 0;
  Bytes pageable = 0;
  Bytes peak = 0;
  Bytes pinned_peak = 0;
  Bytes loading_peak = 0;
};

bool addresses_fall(const History& history) {
  std::map<std::pair<AccountId, Tick>, std::uint64_t> in_order;
  for (const SegmentLife& segment : history.segments) {
    if (segment.space == Space::device && !segment.is_mapped)
      in_order[{segment.accounts[kProcess], segment.born.tick}] = segment.address;
  }
  std::size_t rises = 0;
  std::uint64_t previous = UINT64_MAX;
  for (const auto& [when, address] : in_order)
    rises += address > std::exchange(previous, address) ? 1 : 0;
  return rises * 2 <= in_order.size();
}

class Simulation {
 public:
  Simulation(const Scenario& scenario, bool has_limits)
      : scenario_(scenario),
        has_limits_(has_limits),
        placed_(scenario.lives.size()),
        hosts_(scenario.job.hosts.size()) {
    for (std::size_t i = 0; i < scenario.memories.size(); ++i)
      accounts_.push_back(ledger_.open_account());
  }

  void play(const Step& step) {
    if (step.action == Action::empty_cache)
      return empty_cache(scenario_.job.history.segments[step.subject]);
    const Life& life = scenario_.lives[step.subject];
    auto& [block, address] = placed_[step.subject];
    if (step.action == Action::take) return take(life, block, address);
    if (step.action == Action::free) return free(life, block, address);
    BlockState state = ledger_[block].state;
    if (step.action == Action::leave_slot) {
      state.has_left_slot = true;
    } else {
      state.is_saved = step.action == Action::save;
    }
    ledger_.set_state(block, state);
  }

  Simulated result() const {
    Simulated simulated;
    for (const HostSum& host : hosts_)
      simulated.host_tensors.push_back(std::max(host.peak, host.pinned_peak + host.loading_peak));
    for (const AccountId account : accounts_) simulated.accounts.push_back(ledger_[account]);
    return simulated;
  }

 private:
  Share& share_of(ProcessId process, std::size_t memory) {
    const auto known = shares_.find({process, memory});
    if (known != shares_.end()) return known->second;
    const DeviceAllocator device(scenario_.has_expandable_segments,
                                 has_limits_ ? scenario_.memories[memory].capacity : std::nullopt,
                                 addresses_fall_);
    return shares_
        .emplace(std::pair(process, memory),
                 Share{{accounts_[memory], ledger_.open_account()}, device})
        .first->second;
  }

  // Later versions of PyTorch can be told not to round or cache large pinned blocks.
  static bool is_direct(const Life& life) {
    if (life.space == Space::cpu || life.space == Space::shared ||
        life.purpose == Purpose::outside_allocator)
      return true;
    return life.space == Space::pinned && life.recorded != nullptr &&
           !std::has_single_bit(life.recorded->allocated);
  }

  static Bytes direct_bytes(const Life& life) {
    const Bytes page = life.space == Space::shared ? format::kPageBytes : 1;
    return (life.allocated + page - 1) / page * page;
  }

  void take(const Life& life, BlockId& id, std::uint64_t& address) {
    Share& share = share_of(life.process, life.memory);
    Block block;
    static_cast<Holding&>(block) = life;
    block.state = {};
    block.accounts = share.accounts;
    if (is_direct(life)) {
      share.direct += direct_bytes(life);
    } else if (life.space == Space::pinned) {
      block.allocated = share.pinned.allocate(life.requested);
    } else {
      const Placed placed = share.device.allocate(life.requested, life.stream);
      address = placed.address;
      block.allocated = placed.bytes;
    }
    update_reserved(share, life.memory);
    id = ledger_.add(block, 0, {});
    if (life.context.phase == Phase::data) {
      HostSum& host = hosts_[index(scenario_.memories[life.memory].host)];
      host.loading_peak = std::max(host.loading_peak, host.pageable);
    }
  }

  void free(const Life& life, BlockId id, std::uint64_t address) {
    Share& share = share_of(life.process, life.memory);
    if (is_direct(life)) {
      share.direct -= direct_bytes(life);
    } else if (life.space == Space::pinned) {
      share.pinned.free(ledger_[id].allocated);
    } else {
      share.device.free(address);
    }
    ledger_.remove(id);
    update_reserved(share, life.memory);
  }

  void empty_cache(const SegmentLife& segment) {
    const auto memory =
        std::ranges::find(scenario_.memories, segment.accounts[kWhole], &Memory::account);
    const auto place = static_cast<std::size_t>(memory - scenario_.memories.begin());
    Share& share = share_of(segment.process, place);
    share.device.empty_cache();
    share.pinned.empty_cache();
    update_reserved(share, place);
  }

  void update_reserved(Share& share, std::size_t memory) {
    const Bytes now = share.direct + share.device.reserved() + share.pinned.reserved();
    const Bytes before = std::exchange(share.reserved, now);
    if (now == before) return;
    ledger_.unreserve(share.accounts, before);
    ledger_.reserve(share.accounts, now);
    if (scenario_.memories[memory].space == Space::device) return;
    HostSum& host = hosts_[index(scenario_.memories[memory].host)];
    (scenario_.memories[memory].space == Space::pinned ? host.pinned : host.pageable) +=
        now - before;
    host.pinned_peak = std::max(host.pinned_peak, host.pinned);
    host.peak = std::max(host.peak, host.pinned + host.pageable);
  }

  const Scenario& scenario_;
  bool has_limits_;
  bool addresses_fall_ = addresses_fall(scenario_.job.history);
  Ledger ledger_;
  std::vector<AccountId> accounts_;
  std::map<std::pair<ProcessId, std::size_t>, Share> shares_;
  std::vector<std::pair<BlockId, std::uint64_t>> placed_;
  std::vector<HostSum> hosts_;
};

void add_steps_of(const Life& life, std::uint32_t subject, std::vector<Step>& steps) {
  const auto within_life = [&](Position position) {
    return std::clamp(position, life.born, life.died);
  };
  steps.push_back({life.born, Action::take, subject});
  if (life.saved_from != 0 && life.saved_from < life.saved_until) {
    steps.push_back({within_life(life.saved_from), Action::save, subject});
    steps.push_back({within_life(life.saved_until), Action::let_go, subject});
  }
  if (life.left_slot != 0)
    steps.push_back({within_life(life.left_slot), Action::leave_slot, subject});
  steps.push_back({life.died, Action::free, subject});
}

// Segments that end one after another, with no block taken between them, are one emptying.
void add_emptyings(const Scenario& scenario, const std::array<bool, kSpaceCount>& spaces,
                   bool has_limits, std::vector<Step>& steps) {
  const std::vector<SegmentLife>& segments = scenario.job.history.segments;
  for (std::uint32_t i = 0; i < segments.size(); ++i) {
    const SegmentLife& segment = segments[i];
    if (!segment.is_for_pytorch || !spaces[index(segment.space)]) continue;
    // One that a full GPU forced is the simulation's own to decide.
    const Memory& memory =
        *std::ranges::find(scenario.memories, segment.accounts[kWhole], &Memory::account);
    const bool was_full = memory.capacity && scenario.job.ledger[memory.account].peaks.reserved >
                                                 *memory.capacity / 10 * 8;
    if (was_full && !has_limits && !segment.ended_with_process) continue;
    const bool has_sequel = i + 1 < segments.size() &&
                            segments[i + 1].accounts == segment.accounts &&
                            segments[i + 1].died.tick == segment.died.tick + 1;
    if (!has_sequel) steps.push_back({at(segment.died.tick), Action::empty_cache, i});
  }
}

}  // namespace

Simulated simulate(const Scenario& scenario, const std::array<bool, kSpaceCount>& spaces,
                   bool has_limits) {
  std::vector<Step> steps;
  for (std::uint32_t i = 0; i < scenario.lives.size(); ++i) {
    const Life& life = scenario.lives[i];
    if (!life.is_removed && spaces[index(life.space)]) add_steps_of(life, i, steps);
  }
  add_emptyings(scenario, spaces, has_limits, steps);
  std::ranges::sort(steps);
  Simulation simulation(scenario, has_limits);
  for (const Step& step : steps) simulation.play(step);
  return simulation.result();
}

}  // namespace pinscope::analyzer
