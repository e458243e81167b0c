#include "analyzer/whatif/simulation.h"

#include <algorithm>

#include "analyzer/model/parallel.h"
#include "analyzer/whatif/allocators.h"
#include "format/layout.h"

namespace pinscope::analyzer {
namespace {

struct Move {
  // In the order in which they happen at one tick.
  enum Action : std::uint8_t { take, free, empty_cache };

  Tick tick = 0;
  Tick order = 0;
  Action action = take;
  std::uint32_t subject = 0;  // in the part's blocks, or in its emptyings
  auto operator<=>(const Move&) const = default;
};

// What can be played by itself: one GPU, or all of one host's spaces.
struct Part {
  std::vector<const ScenarioBlock*> blocks;
  std::vector<const Lifetime*> emptyings;  // a segment that went as its process gave its cache back
};

// The hosts' parts come first.
std::size_t part_of(const Scenario& scenario, MemoryId memory) {
  const Memory& known = scenario.memories[index(memory)];
  return is_on_host(known.space) ? index(known.host) : scenario.job.hosts.size() + index(memory);
}

// One process's use of one memory.
struct Share {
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

bool addresses_fall(const std::vector<Lifetime>& segments) {
  std::map<std::tuple<ProcessId, MemoryId, Tick>, std::uint64_t> in_order;
  for (const Lifetime& segment : segments) {
    if (segment.space == Space::device && !segment.is_mapped)
      in_order[{segment.process, segment.memory, segment.born}] = segment.address;
  }
  std::size_t rises = 0;
  std::uint64_t previous = UINT64_MAX;
  for (const auto& [when, address] : in_order)
    rises += address > std::exchange(previous, address) ? 1 : 0;
  return rises * 2 <= in_order.size();
}

std::vector<Move> moves_of(const Part& part) {
  std::vector<Move> moves;
  moves.reserve(2 * part.blocks.size() + part.emptyings.size());
  for (std::uint32_t i = 0; i < part.blocks.size(); ++i) {
    const ScenarioBlock& block = *part.blocks[i];
    const Move take = {block.born, block.born_order, Move::take, i};
    moves.push_back(take);
    moves.push_back(std::max(Move{block.died, block.died_order, Move::free, i},
                             Move{take.tick, take.order, Move::free, i}));
  }
  for (std::uint32_t i = 0; i < part.emptyings.size(); ++i)
    moves.push_back({part.emptyings[i]->died, 0, Move::empty_cache, i});
  // Quicksort is at its worst on an order that is nearly right.
  std::ranges::stable_sort(moves);
  return moves;
}

class Simulation {
 public:
  struct Settings {
    Limits limits;
    bool addresses_fall = true;
  };

  // It writes only the entries of its own part's memories.
  Simulation(const Scenario& scenario, const Part& part, Settings settings, Simulated& out)
      : scenario_(scenario),
        part_(part),
        settings_(settings),
        out_(out),
        placed_(part.blocks.size()) {}

  // Returns the peak of a host's spaces together.
  Bytes play() {
    const std::vector<Move> moves = moves_of(part_);
    for (const Move& move : moves) {
      ++now_;
      if (move.action == Move::take) take(*part_.blocks[move.subject], placed_[move.subject]);
      if (move.action == Move::free) free(*part_.blocks[move.subject], placed_[move.subject]);
      if (move.action == Move::empty_cache) empty_cache(*part_.emptyings[move.subject]);
    }
    for (std::size_t i = 0; i < placed_.size(); ++i) {
      const Lifetime& block = *part_.blocks[i];
      const Tick peak = out_.accounts[index(block.memory)].peak_tick;
      if (placed_[i].taken > peak || placed_[i].freed < peak) continue;
      Held& held = out_.at_peaks[index(block.memory)];
      // At one tick, a block is taken before any is saved or leaves its slot.
      held.tick = moves[peak - 1].tick - 1;
      held.blocks.emplace_back(block).allocated = placed_[i].bytes;
    }
    return std::max(host_.peak, host_.pinned_peak + host_.loading_peak);
  }

 private:
  struct Placement : Placed {
    Share* share = nullptr;  // none for a workspace that found no room
    Tick taken = 0;
    Tick freed = 0;
  };

  Share& share_of(const Lifetime& row) {
    const auto known = shares_.find({row.process, row.memory});
    if (known != shares_.end()) return known->second;
    const Memory& card = scenario_.memories[index(row.memory)];
    std::optional<Bytes> room = settings_.limits.is_on ? card.capacity : std::nullopt;
    if (room) *room -= withheld_on(scenario_.job, card);
    if (settings_.limits.is_on && settings_.limits.room) room = settings_.limits.room;
    const DeviceAllocator device(scenario_.has_expandable_segments, room, settings_.addresses_fall);
    return shares_.emplace(std::pair(row.process, row.memory), Share{device}).first->second;
  }

  static Reserving reserving_of(const ScenarioBlock& block) {
    // No GPU holds more, and the model would map such a request page by page.
    constexpr Bytes kLargestCached = Bytes{1} << 39;
    const bool is_direct = block.purpose == Purpose::outside_allocator || block.is_uncached ||
                           (block.space == Space::device && block.requested > kLargestCached);
    return is_direct ? Reserving::exact : traits_of(block.space).reserving;
  }

  static Bytes direct_bytes(const ScenarioBlock& block) {
    return reserving_of(block) == Reserving::whole_pages ? format::in_whole_pages(block.allocated)
                                                         : block.allocated;
  }

  void take(const ScenarioBlock& block, Placement& placed) {
    Share& share = share_of(block);
    placed = {{0, block.allocated}, &share, now_};
    if (reserving_of(block) == Reserving::pinned_cache) {
      placed.bytes = share.pinned.allocate(block.requested);
    } else if (reserving_of(block) == Reserving::device_cache &&
               block.purpose == Purpose::estimated_workspace) {
      // Where cuDNN's workspace finds no room, PyTorch picks an engine that does without.
      const std::optional<Placed> found = share.device.try_allocate(block.requested, block.stream);
      if (!found) {
        placed = {};
        return update_reserved(share, block);
      }
      static_cast<Placed&>(placed) = *found;
    } else if (reserving_of(block) == Reserving::device_cache) {
      static_cast<Placed&>(placed) = share.device.allocate(block.requested, block.stream);
    } else {
      share.direct += direct_bytes(block);
    }
    update_reserved(share, block);
    out_.accounts[index(block.memory)].add({block.requested, placed.bytes}, now_);
    if (block.context.phase == Phase::data)
      host_.loading_peak = std::max(host_.loading_peak, host_.pageable);
  }

  void free(const ScenarioBlock& block, Placement& placed) {
    if (placed.share == nullptr) return;
    Share& share = *placed.share;
    placed.freed = now_;
    if (reserving_of(block) == Reserving::pinned_cache) {
      share.pinned.free(placed.bytes);
    } else if (reserving_of(block) == Reserving::device_cache) {
      share.device.free(placed.address);
    } else {
      share.direct -= direct_bytes(block);
    }
    out_.accounts[index(block.memory)].now -= {block.requested, placed.bytes};
    update_reserved(share, block);
  }

  void empty_cache(const Lifetime& segment) {
    Share& share = share_of(segment);
    share.device.empty_cache();
    share.pinned.empty_cache();
    update_reserved(share, segment);
  }

  void update_reserved(Share& share, const Lifetime& row) {
    const Bytes now = share.direct + share.device.reserved() + share.pinned.reserved();
    const Bytes before = std::exchange(share.reserved, now);
    if (now == before) return;
    // Unsigned sums wrap, so this takes away as well.
    out_.accounts[index(row.memory)].add({.reserved = now - before}, now_);
    if (!is_on_host(row.space)) return;
    (has_cache(row.space) ? host_.pinned : host_.pageable) += now - before;
    host_.pinned_peak = std::max(host_.pinned_peak, host_.pinned);
    host_.peak = std::max(host_.peak, host_.pinned + host_.pageable);
  }

  const Scenario& scenario_;
  const Part& part_;
  Settings settings_;
  Simulated& out_;
  Tick now_ = 0;  // counts the moves
  std::map<std::pair<ProcessId, MemoryId>, Share> shares_;
  std::vector<Placement> placed_;
  HostSum host_;
};

// Segments that end one after another, with no block taken between them, are one emptying.
void add_emptyings(const Scenario& scenario, SpaceSet spaces, bool has_limits,
                   std::vector<Part>& parts) {
  for (const Lifetime& segment : scenario.recorded.segments) {
    if (!segment.is_for_pytorch || !spaces[index(segment.space)]) continue;
    // One that a full GPU forced is the simulation's own to decide.
    const Memory& memory = scenario.job[segment.memory];
    const bool was_full = &scenario.job == &scenario.recorded.on_card && memory.capacity &&
                          memory.account.peaks.reserved >
                              (*memory.capacity - withheld_on(scenario.job, memory)) / 10 * 8;
    if (was_full && !has_limits && segment.ending != Ending::with_process) continue;
    std::vector<const Lifetime*>& emptyings = parts[part_of(scenario, segment.memory)].emptyings;
    if (!emptyings.empty() && emptyings.back()->died + kTickStep == segment.died &&
        emptyings.back()->process == segment.process && emptyings.back()->memory == segment.memory)
      emptyings.pop_back();
    emptyings.push_back(&segment);
  }
}

}  // namespace

Simulated simulate(const Scenario& scenario, SpaceSet spaces, const Limits& limits) {
  const std::size_t hosts = scenario.job.hosts.size();
  const std::size_t memories = scenario.memories.size();
  std::vector<Part> parts(hosts + memories);
  for (const ScenarioBlock& block : scenario.blocks) {
    if (!block.is_removed && spaces[index(block.space)])
      parts[part_of(scenario, block.memory)].blocks.push_back(&block);
  }
  add_emptyings(scenario, spaces, limits.is_on, parts);

  const Simulation::Settings settings = {limits, addresses_fall(scenario.recorded.segments)};
  Simulated simulated = {std::vector<Account>(memories), std::vector<Held>(memories),
                         std::vector<Bytes>(hosts)};
  for_each_in_parallel(parts.size(), [&](std::size_t i) {
    const Bytes together = Simulation(scenario, parts[i], settings, simulated).play();
    if (i < hosts) simulated.host_tensors[i] = together;
  });
  return simulated;
}

}  // namespace pinscope::analyzer
