// A snapshot is a history and the state at its end. This one ends at the last allocation, before
// the process gives everything back.

#include <algorithm>
#include <stdexcept>

#include "analyzer/export/export.h"
#include "analyzer/export/pickle_writer.h"

namespace pinscope::analyzer {
namespace {

struct Entry {
  Instant when;
  std::string_view action;
  const BlockLife* block = nullptr;
  const SegmentLife* segment = nullptr;
  const Failure* failure = nullptr;
};

struct Device {
  Tick peak = 0;
  Tick end = 0;
  std::optional<Bytes> capacity;
  std::vector<const BlockLife*> blocks;
  std::vector<SegmentLife> segments;
  std::vector<const Failure*> failures;
};

std::map<std::uint32_t, Device> devices_of(const Job& job, const std::vector<bool>& is_chosen) {
  const Process* fullest = nullptr;
  std::pair<bool, Bytes> highest = {};
  for (const Process& process : job.processes) {
    for (const MemoryShare& share : process.memories) {
      const Space space = job.memories[share.memory].space;
      const std::pair peak(space == Space::device,
                           job.ledger[share.accounts[kProcess]].peaks.allocated);
      if (is_chosen[index(process.id)] && (space == Space::device || space == Space::cpu) &&
          peak.second != 0 && peak > highest) {
        std::tie(fullest, highest) = std::pair(&process, peak);
      }
    }
  }
  if (fullest == nullptr)
    throw std::runtime_error("the trace has no device or CPU tensors to put in a snapshot");

  std::map<std::uint32_t, Device> devices;
  for (const MemoryShare& share : fullest->memories) {
    if (job.memories[share.memory].space != (highest.first ? Space::device : Space::cpu)) continue;
    Device& device =
        devices[share.device.value_or(0)] = {.peak = job.ledger[share.accounts[kProcess]].peak_tick,
                                             .capacity = job.memories[share.memory].capacity};
    for (const BlockLife& life : job.history.blocks) {
      if (life.accounts != share.accounts) continue;
      device.blocks.push_back(&life);
      device.end = std::max(device.end, life.born);
      // Where no segments are known, each block is its own.
      if (!highest.first || fullest->has_unseen_segments)
        device.segments.push_back({.address = life.address,
                                   .bytes = life.allocated,
                                   .born = {life.born, life.born_time},
                                   .died = life.died});
    }
    std::ranges::copy_if(job.history.segments, std::back_inserter(device.segments),
                         [&](const SegmentLife& life) { return life.accounts == share.accounts; });
    for (const Failure& failure : job.failures) {
      if (failure.accounts != share.accounts) continue;
      device.failures.push_back(&failure);
      device.end = std::max(device.end, failure.tick);
    }
  }
  return devices;
}

class SnapshotWriter {
 public:
  explicit SnapshotWriter(const Job& job) : job_(job) {}

  std::string write(const std::map<std::uint32_t, Device>& devices) && {
    out_.begin_dict();
    out_.put("segments");
    out_.begin_list();
    for (const auto& [number, device] : devices) put_segments(number, device);
    out_.end_list();
    out_.put("device_traces");
    out_.begin_list();
    for (std::uint32_t number = 0; number <= devices.rbegin()->first; ++number) {
      out_.begin_list();
      if (devices.contains(number)) put_history(devices.at(number));
      out_.end_list();
    }
    out_.end_list();
    out_.end_dict();
    return std::move(out_).finish();
  }

 private:
  // A block has one category for its whole life: its role at the peak, or else the one it mostly
  // had.
  static std::string_view category_of(const BlockLife& life, const Device& device) {
    return name_of(life.is_live_at(device.peak) ? life.role_at(device.peak)
                                                : role_of(life.purpose, life.saved_from != 0));
  }

  void put_frames(StackId stack) {
    out_.put("frames");
    if (const auto known = stacks_.find(stack); known != stacks_.end())
      return out_.put_again(known->second);
    out_.begin_list();
    for (StackId id = stack; id != StackId::none; id = job_.code[id].caller) {
      const Frame& frame = job_.code[id].frame;
      if (is_in_bootstrap(job_.code[frame.file])) continue;
      out_.begin_dict();
      out_.field("filename", job_.code[frame.file]);
      out_.field("line", frame.line);
      out_.field("name", job_.code[frame.function]);
      out_.end_dict();
    }
    out_.end_list();
    stacks_[stack] = out_.remember();
  }

  void put_block(std::uint64_t address, Bytes size, const BlockLife* life, const Device& device) {
    out_.begin_dict();
    out_.field("address", address);
    out_.field("size", size);
    out_.field("requested_size", life != nullptr ? life->requested : 0);
    out_.field("state", life != nullptr ? "active_allocated" : "inactive");
    if (life != nullptr) out_.field("category", category_of(*life, device));
    put_frames(life != nullptr ? life->context.stack : StackId::none);
    out_.end_dict();
  }

  // The pages of an expandable segment that touch are one segment.
  static std::vector<SegmentLife> final_segments(const Device& device) {
    std::vector<SegmentLife> live;
    std::ranges::copy_if(device.segments, std::back_inserter(live),
                         [&](const SegmentLife& life) { return life.is_live_at(device.end); });
    std::ranges::sort(live, {}, &SegmentLife::address);
    std::vector<SegmentLife> joined;
    for (const SegmentLife& life : live) {
      if (life.is_mapped && !joined.empty() &&
          joined.back().address + joined.back().bytes == life.address) {
        joined.back().bytes += life.bytes;
      } else {
        joined.push_back(life);
      }
    }
    return joined;
  }

  void put_segments(std::uint32_t number, const Device& device) {
    std::map<std::uint64_t, const BlockLife*> live;
    for (const BlockLife* life : device.blocks) {
      if (life->is_live_at(device.end)) live[life->address] = life;
    }
    for (const SegmentLife& segment : final_segments(device)) {
      const std::uint64_t end = segment.address + segment.bytes;
      Sizes sizes;
      std::uint64_t stream = 0;
      std::uint64_t place = segment.address;
      out_.begin_dict();
      out_.put("blocks");
      out_.begin_list();
      for (auto block = live.lower_bound(place); block != live.end() && block->first < end;
           ++block) {
        const BlockLife& life = *block->second;
        if (life.address > place) put_block(place, life.address - place, nullptr, device);
        put_block(life.address, life.allocated, &life, device);
        place = life.address + life.allocated;
        sizes.allocated += life.allocated;
        sizes.requested += life.requested;
        stream = life.stream;
      }
      if (place < end) put_block(place, end - place, nullptr, device);
      out_.end_list();
      out_.field("device", number);
      out_.field("address", segment.address);
      out_.field("total_size", segment.bytes);
      out_.field("allocated_size", sizes.allocated);
      out_.field("active_size", sizes.allocated);
      out_.field("requested_size", sizes.requested);
      out_.field("stream", stream);
      out_.field("segment_type", segment.bytes <= kSmallSegment ? "small" : "large");
      out_.put("segment_pool_id");
      out_.begin_list();
      for (int part = 0; part < 2; ++part) out_.put(std::uint64_t{0});
      out_.end_list();
      out_.put("is_expandable");
      out_.put_flag(segment.is_mapped);
      put_frames(StackId::none);
      out_.end_dict();
    }
  }

  static std::vector<Entry> entries_of(const Device& device) {
    std::vector<Entry> entries;
    entries.reserve(2 * device.segments.size() + 3 * device.blocks.size() + device.failures.size());
    for (const SegmentLife& life : device.segments)
      entries.push_back(
          {life.born, life.is_mapped ? "segment_map" : "segment_alloc", nullptr, &life});
    for (const BlockLife* life : device.blocks) {
      entries.push_back({{life->born, life->born_time}, "alloc", life});
      for (const char* action : {"free_requested", "free_completed"})
        entries.push_back({life->died, action, life});
    }
    for (const SegmentLife& life : device.segments)
      entries.push_back(
          {life.died, life.is_mapped ? "segment_unmap" : "segment_free", nullptr, &life});
    for (const Failure* failure : device.failures)
      entries.push_back({{failure->tick, failure->moment.time}, "oom", nullptr, nullptr, failure});
    std::erase_if(entries, [&](const Entry& entry) { return entry.when.tick > device.end; });
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.when.tick; });
    return entries;
  }

  void put_history(const Device& device) {
    for (const Entry& entry : entries_of(device)) {
      out_.begin_dict();
      out_.field("action", entry.action);
      out_.field("time_us", entry.when.time);
      out_.field("stream", entry.block != nullptr ? entry.block->stream : 0);
      // PyTorch's viewer needs to have seen "unknown".
      out_.field("category",
                 entry.block != nullptr ? category_of(*entry.block, device) : "unknown");
      if (entry.failure != nullptr) {
        const Bytes reserved = entry.failure->held.reserved;
        out_.field("size", entry.failure->requested);
        out_.field("device_free", entry.failure->driver_free.value_or(
                                      std::max(device.capacity.value_or(0), reserved) - reserved));
        put_frames(entry.failure->context.stack);
      } else {
        out_.field("addr", entry.block != nullptr ? entry.block->address : entry.segment->address);
        out_.field("size", entry.block != nullptr ? entry.block->requested : entry.segment->bytes);
        put_frames(entry.block != nullptr ? entry.block->context.stack : StackId::none);
      }
      out_.end_dict();
    }
  }

  const Job& job_;
  PickleWriter out_;
  std::map<StackId, std::uint32_t> stacks_;
};

}  // namespace

std::string to_torch_snapshot(const Job& job, std::optional<std::uint32_t> rank) {
  return SnapshotWriter(job).write(devices_of(job, processes_of(job, rank)));
}

}  // namespace pinscope::analyzer
