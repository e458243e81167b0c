// The lives of blocks, saved tensors, segments and batches, for what needs more than the peaks:
// findings, predictions and exports.
#pragma once

#include <span>
#include <vector>

#include "analyzer/ledger/ledger.h"

namespace pinscope::analyzer {

// Its purpose is the one learnt over its whole life. Its state at a tick comes from state_at().
struct BlockLife : BlockFacts {
  Instant died;

  bool is_live_at(Tick tick) const { return born <= tick && tick < died.tick; }
  BlockState state_at(Tick tick) const {
    return {saved_from != 0 && saved_from <= tick && tick < saved_until,
            left_slot != 0 && left_slot <= tick};
  }
  Role role_at(Tick tick) const { return role_of(purpose, state_at(tick).is_saved); }
};

struct TickRange {
  Tick begin = 0;
  Tick end = 0;
};

// One tensor that one node saved.
struct SaveLife {
  Tick block = 0;   // when its storage was born, which names it
  Bytes bytes = 0;  // of the tensor, which may be a view of more or less than the storage
  Tick saved = 0;
  Tick operator_done = 0;
  Tick released = 0;
  TickRange first_run;  // of its node, in backward; empty if it never ran
  TickRange last_run;
  Saver saver;
  ProcessId process = {};
};

// Memory that was taken from CUDA.
struct SegmentLife {
  Space space = Space::device;
  Accounts accounts = {};
  ProcessId process = {};
  std::uint64_t address = 0;
  Bytes bytes = 0;
  std::uint64_t stream = 0;
  bool is_for_pytorch = false;  // otherwise it is one block as well
  bool is_mapped = false;       // a page of an expandable segment
  bool is_private = false;      // in the pool of a CUDA graph, or a MemPool
  bool ended_with_process = false;
  Instant born;
  Instant died;

  bool is_live_at(Tick tick) const { return born.tick <= tick && tick < died.tick; }
};

// A time of 0 is a stage that it never reached.
struct BatchLife {
  SlotAddress slot;
  std::uint64_t number = 0;  // in its pass
  Instant dispatched;
  Microseconds fetch_begin = 0;
  Microseconds fetch_end = 0;
  Microseconds pin_begin = 0;
  Microseconds pin_end = 0;
  Microseconds wait_begin = 0;  // when the loop asked for it
  Instant taken_out;
  bool is_delivered = false;
};

// The `number`th sign of a step in a process, from 1. See StepCounts for which signs end a step.
struct Beat : Instant {
  std::uint64_t number = 0;
};

// What all processes of the job on one host held, when they were sampled.
struct HostMoment : Instant {
  HostId host = {};
  Bytes pss = 0;
  Bytes file_pss = 0;      // programs and libraries, which ranks share
  Bytes tensor_bytes = 0;  // pinned, shared and cpu, as the ledger had them
};

enum class Keep : std::uint8_t {
  // So that memory does not follow the length of the trace. See History::thin().
  windows,
  everything,
};

class Witness;

class History {
 public:
  // Batches after these have no BatchLife, unless everything is kept.
  static constexpr std::uint32_t kMaxBatches = 50'000;

  Keep keep = Keep::windows;
  Witness* witness = nullptr;         // only while the job is read
  std::vector<BlockLife> blocks;      // in the order of their ends
  std::vector<SaveLife> saves;        // likewise
  std::vector<SegmentLife> segments;  // likewise
  std::vector<BatchLife> batches;     // by BlockFacts::batch_serial, less 1
  std::vector<HostMoment> host_moments;

  // Removes the block from the ledger, and keeps its life.
  void retire(Ledger& ledger, BlockId id, Microseconds time);
  void retire(const SegmentLife& segment);

  bool needs_thinning() const { return keep == Keep::windows && blocks.size() >= thin_at_; }
  // Drops the lives that lie wholly outside the windows: `reach` lives to each side of each
  // anchor, of the start and of the end. So the live set stays exact inside every window.
  void thin(std::span<const Tick> anchors, std::size_t reach);
  bool has_gaps() const { return !gaps_.empty(); }
  bool is_exact_at(Tick tick) const;

 private:
  std::size_t thin_at_ = 1 << 17;
  std::vector<TickRange> gaps_;
};

// Evenly spaced, and never more than a few thousand unless everything is kept. The last is exact.
void add_beat(std::vector<Beat>& beats, const Beat& beat, Keep keep);

}  // namespace pinscope::analyzer
