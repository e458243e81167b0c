// Shared segments. One lives while any process maps it or it is on its way to one, and counts once,
// for the process that made it.

#include <algorithm>

#include "analyzer/replay/handlers.h"
#include "format/layout.h"

namespace pinscope::analyzer {
namespace {

using Segments = std::unordered_map<std::uint64_t, SharedSegment>;
constexpr std::size_t kForksRemembered = 256;

Segments::iterator release(ReplayState& replay, Segments& segments, Segments::iterator entry) {
  replay.job.ledger.unreserve(replay.job.ledger[entry->second.block].accounts,
                              entry->second.reserved);
  remove_block(replay, entry->second.block);
  return segments.erase(entry);
}

Segments::iterator release_if_unheld(ReplayState& replay, Segments& segments,
                                     Segments::iterator entry) {
  const SharedSegment& segment = entry->second;
  const bool is_held = segment.mappings != 0 || segment.names_in_flight != 0 ||
                       !segment.descriptors_in_flight.empty();
  return is_held ? std::next(entry) : release(replay, segments, entry);
}

void land_descriptor(SharedSegment& segment) {
  auto& senders = segment.descriptors_in_flight;
  if (!senders.empty()) senders.erase(senders.begin());
}

// The latest mapping that starts at or before `address`.
SharedSegment* segment_at(const Where& where, std::uint64_t address) {
  auto mapping = where.state.mappings.upper_bound(address);
  if (mapping == where.state.mappings.begin()) return nullptr;
  --mapping;
  const auto segment = where.host().shared.find(mapping->second);
  const bool covers =
      segment != where.host().shared.end() && address - mapping->first < segment->second.reserved;
  return covers ? &segment->second : nullptr;
}

}  // namespace

BlockId shared_block_containing(const Where& where, std::uint64_t address) {
  const SharedSegment* segment = segment_at(where, address);
  return segment != nullptr ? segment->block : BlockId::none;
}

void apply(const Where& where, const format::SharedMap& map) {
  SharedSegment& segment = where.host().shared[map.inode];
  if (segment.block == BlockId::none) {
    Block block;
    block.space = Space::shared;
    block.accounts = host_accounts(where, Space::shared);
    block.allocated = map.bytes;
    block.requested = map.bytes - std::min(map.bytes, map.header_bytes);
    segment.reserved = format::in_whole_pages(map.bytes);
    where.ledger().reserve(block.accounts, segment.reserved);
    segment.block = add_block(where, block, map.stack);
  }
  ++segment.mappings;
  where.state.mappings.emplace(map.address, map.inode);
  for (std::size_t n = where.state.receiving.erase(map.inode); n != 0; --n)
    land_descriptor(segment);
}

// PyTorch reports this after the fact, when another thread may have mapped the address again. So
// it is the oldest mapping there that ends.
void apply(const Where& where, const format::SharedUnmap& unmap) {
  const auto mapping = where.state.mappings.lower_bound(unmap.address);
  if (mapping == where.state.mappings.end() || mapping->first != unmap.address) return;
  const auto segment = where.host().shared.find(mapping->second);
  where.state.mappings.erase(mapping);
  if (segment == where.host().shared.end()) return;
  --segment->second.mappings;
  release_if_unheld(where.replay, where.host().shared, segment);
}

void apply(const Where& where, const format::SharedTransfer& transfer) {
  using format::Transfer;
  if (transfer.transfer == Transfer::name_sent || transfer.transfer == Transfer::name_received) {
    if (SharedSegment* segment = segment_at(where, transfer.segment)) {
      if (transfer.transfer == Transfer::name_sent) {
        ++segment->names_in_flight;
      } else if (segment->names_in_flight != 0) {
        --segment->names_in_flight;
      }
    }
    return;
  }
  const auto segment = where.host().shared.find(transfer.segment);
  if (segment == where.host().shared.end()) return;
  if (transfer.transfer == Transfer::descriptor_sent) {
    segment->second.descriptors_in_flight.push_back(where.process().id);
  } else if (transfer.transfer == Transfer::descriptor_received) {
    // The descriptor holds the segment until the receiver maps it, unless it has done so before.
    const bool is_mapped_here = segment->second.mappings != 0 &&
                                std::ranges::any_of(where.state.mappings, [&](const auto& mapping) {
                                  return mapping.second == transfer.segment;
                                });
    if (is_mapped_here) {
      land_descriptor(segment->second);
    } else {
      where.state.receiving.insert(transfer.segment);
    }
  }
}

void apply(const Where& where, const format::Fork& fork) {
  if (where.state.mappings.empty()) return;
  auto& forks = where.host().forks;
  if (forks.size() == kForksRemembered) forks.pop_front();
  forks.emplace_back(fork.token, where.state.mappings);
}

void inherit_mappings(ReplayState& replay, ProcessState& child, std::uint64_t fork_token) {
  HostState& host = replay.hosts[index(child.process.host)];
  const auto fork =
      std::ranges::find_if(host.forks, [&](auto& f) { return f.first == fork_token; });
  if (fork == host.forks.end()) return;
  for (const auto& [address, inode] : fork->second) {
    if (const auto segment = host.shared.find(inode); segment != host.shared.end()) {
      ++segment->second.mappings;
      child.mappings.emplace(address, inode);
    }
  }
  host.forks.erase(fork);
}

void release_shared_memory(ReplayState& replay, ProcessState& state) {
  Segments& segments = replay.hosts[index(state.process.host)].shared;
  for (const auto& [address, inode] : std::exchange(state.mappings, {})) {
    if (const auto segment = segments.find(inode); segment != segments.end()) {
      --segment->second.mappings;
    }
  }
  for (auto segment = segments.begin(); segment != segments.end();) {
    std::erase(segment->second.descriptors_in_flight, state.process.id);
    segment = release_if_unheld(replay, segments, segment);
  }
}

void release_leftover_shared_memory(ReplayState& replay, HostState& host) {
  while (!host.shared.empty()) release(replay, host.shared, host.shared.begin());
}

}  // namespace pinscope::analyzer
