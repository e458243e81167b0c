#pragma once

#include "analyzer/model/memory_model.h"

namespace pinscope::analyzer {

// Counts changes to the ledger, and so orders them.
using Tick = std::uint64_t;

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

struct Block : Holding {
  Space space = Space::cpu;
  bool is_labelled = false;
  Accounts accounts = {};  // none for a storage that no allocator made
  std::uint64_t address = 0;
  BatchId batch = BatchId::none;
  Tick born = 0;  // 0 once it is gone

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
