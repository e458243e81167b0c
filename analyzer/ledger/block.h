#pragma once

#include "analyzer/model/memory_model.h"

namespace pinscope::analyzer {

// Counts changes to the ledger, and so orders them.
using Tick = std::uint64_t;

struct Instant {
  Tick tick = 0;
  Microseconds time = 0;
};

// Every block is in two accounts: its host's or GPU's, and its own process's share of that.
enum Scale : std::uint8_t { kWhole, kProcess };
using Accounts = std::array<AccountId, 2>;

// Where in the program something happened.
struct Context {
  StackId stack = StackId::none;
  SiteId site = SiteId::none;
  ModuleId module = ModuleId::none;
  TextId node = TextId::none;  // that was running
  TextId range = TextId::none;
  Phase phase = Phase::setup;
};

struct SlotAddress {
  static constexpr std::uint32_t kNone = UINT32_MAX;  // the loop's own thread fetched the batch

  LoaderId loader = LoaderId::none;
  std::uint32_t worker = kNone;
  std::uint32_t slot = kNone;
  auto operator<=>(const SlotAddress&) const = default;
};

// What can change back and forth in a block's life.
struct BlockState {
  bool is_saved = false;
  bool has_left_slot = false;
};

// What a report needs of a block.
struct Holding {
  Bytes requested = 0;
  Bytes allocated = 0;
  Context context;
  SlotAddress slot;
  ProcessId process = {};
  Purpose purpose = Purpose::unknown;
  BlockState state;
};

struct Saver {
  ModuleId module = ModuleId::none;
  TextId node = TextId::none;
  SiteId site = SiteId::none;
  bool is_second_order = false;  // made by a backward pass with create_graph
};

enum class Ending : std::uint8_t {
  freed,
  collected,     // by Python's cycle collector
  with_process,  // or with the trace
};

// All that is known of a block. A tick of 0 is never.
struct BlockFacts : Holding {
  Space space = Space::cpu;
  Accounts accounts = {};  // none for a storage that no allocator made
  std::uint64_t address = 0;
  std::uint64_t stream = 0;
  Tick born = 0;  // in the ledger, 0 once it is gone
  Microseconds born_time = 0;

  // From its first saver to the release of its last, which may be a moment after it is freed.
  Tick saved_from = 0;
  Tick saved_until = 0;
  Tick left_slot = 0;
  Tick became_gradient = 0;
  Tick cast_from = 0;               // the birth of the block that it is a copy of, in another type
  std::uint32_t batch_serial = 0;   // counts the job's batches from 1, as they are dispatched
  TextId output_of = TextId::none;  // the type of its first autograd node
  TextId freed_in = TextId::none;   // the node that was running
  Ending ending = Ending::freed;
  bool is_uploaded = false;  // from the host
};

struct Block : BlockFacts {
  bool is_labelled = false;
  BatchId batch = BatchId::none;

  // Its state at each account's peak, kept when the state changes after that peak.
  std::array<Tick, 2> kept_for_peak = {};
  std::array<BlockState, 2> state_at_peak = {};
};

// Names a block for longer than it may live.
struct BlockRef {
  BlockId id = BlockId::none;
  Tick born = 0;
};

}  // namespace pinscope::analyzer
