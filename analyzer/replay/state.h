// What a replay has to remember on the way, and drops as things end. It can be copied.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>

#include "analyzer/code/stream_code.h"

#include "analyzer/model/address_map.h"
#include "analyzer/replay/families.h"
#include "analyzer/replay/ledger.h"

namespace pinscope::analyzer {

// A list of the blocks that one node has saved.
enum class SaveId : std::uint32_t { none };
struct SaveLink {
  BlockRef block;
  SaveId next = SaveId::none;
  Bytes bytes = 0;
  Tick saved = 0;
  Tick operator_done = 0;
  std::optional<MemoryId> memory;  // none for a storage that no allocator made
  EventGroup events;
};

struct Node {
  StackId stack = StackId::none;
  Saver saver;
  SaveId saves = SaveId::none;
  TickRange first_run;
  TickRange last_run;
  EventGroup events;
};

struct BackwardPass {
  std::uint32_t thread = 0;
  bool keep_graph = false;
  bool is_step = false;
  Context caller;
  EventGroup events;
};

struct RunningNode {
  std::uint64_t address = 0;
  StackId stack = StackId::none;
  Saver saver;
  EventGroup events;
};

struct OpenBatch : Batch {
  bool is_queued = true;  // until it is handed over or dropped
  std::array<Sizes, kSpaceCount> held = {};
  std::vector<BlockRef> blocks;
  std::size_t live_blocks = 0;
  std::vector<BlockRef> heap_blocks;  // that its fetch made
  EventGroup events;
};

struct ThreadState {
  SaveId saves_for_next_node = SaveId::none;
  std::optional<Bytes> next_save_bytes;
  std::uint64_t last_node = 0;
  std::uint64_t checkpoint_node = 0;  // that holds the inputs of a module which is yet to be called
  std::vector<RunningNode> running;
  bool runs_nodes = false;
  std::vector<BlockRef> unclaimed_blocks;  // taken since its last node, with no known purpose
  // Its requests to a device that failed: since it last got a block, and just before that block.
  std::vector<Tick> failures_since_block;
  std::vector<Tick> failures_before_block;

  bool has_made_steps = false;
  bool is_collecting = false;
  bool is_loading = false;
  std::uint32_t loading_handle = 0;
  std::uint64_t loading_batch = 0;

  std::size_t optimizer_depth = 0;
  std::vector<BlockRef> optimizer_blocks;
  std::vector<TextId> ranges;
  std::vector<ModuleId> modules;

  // Of what it is in the middle of.
  EventGroup save_events;
  EventGroup loading_events;
  EventGroup collection_events;
  std::array<std::vector<EventGroup>, 3> scope_events;  // by format::Scope
};

// One iterator's queues.
struct LoaderQueues {
  LoaderId loader = LoaderId::none;
  std::map<std::uint64_t, BatchId> batches;
  std::set<std::pair<std::uint32_t, std::uint32_t>> taken_slots;  // worker, slot
  std::optional<Microseconds> waiting_since;
  std::optional<Microseconds> last_wait_end;
  std::optional<Microseconds> starting_since;
  std::set<std::uint32_t> started_workers;
  EventGroup events;
  EventGroup wait_events;
};

struct Segment {
  BlockId row = BlockId::none;
  std::optional<std::uint32_t> pytorch_device;
  BlockRef outside_block;  // the whole of it, if it is not for PyTorch
};

struct DeviceState {
  std::uint16_t share = 0;
  Bytes seen_reserved = 0;  // for PyTorch
  BlockId unseen = BlockId::none;
  EventGroup total_events;  // the allocator's latest count, and the segments that have ended since
  std::optional<Bytes> pool_reserved;
  Bytes waiting = 0;
  SiteId waiting_site = SiteId::none;
  Bytes lagging = 0;
  std::map<SiteId, Bytes> lagging_by_site;
};

struct LaggingBlock {
  std::uint32_t device = 0;
  Bytes bytes = 0;
  SiteId site = SiteId::none;
};

struct WaitingBlock {
  std::uint32_t device = 0;
  Bytes bytes = 0;
  std::size_t events = 0;
};

struct DriverBlock {
  Bytes bytes = 0;
  std::optional<std::uint32_t> device;  // none for pinned memory
  TextId library = TextId::none;
  std::optional<std::size_t> communicator;
};

// What a dry run's computing of values takes of a process.
struct ComputingState {
  std::optional<Microseconds> since;
  Bytes own_bytes = 0;
  // The job's own resident bytes, if it has been computing since the process was last sampled.
  std::optional<Bytes> job_bytes;
};

// The small blocks of one stack, as a pile of rows. A row ends when the level falls into it.
struct HeapPile {
  std::vector<BlockId> rows;
  Bytes bytes = 0;
  KeeperId keeper = KeeperId::none;
};

struct HeapState {
  AddressMap<BlockId> blocks;
  std::map<std::uint32_t, HeapPile> piles;  // by the stream's stacks
  Bytes pool_bytes = 0;                     // in use or free, when it was last measured
  Bytes most_since_sample = 0;
  std::uint64_t readings = 0;
  std::uint64_t reading_stride = 1;
};

struct ProcessState {
  ProcessId id = {};
  std::shared_ptr<const StreamCode> code = std::make_shared<StreamCode>();
  std::int64_t clock_offset = 0;  // from its stream's times to the trace's
  bool is_ending = false;
  bool is_forked = false;
  Phase shown_phase = Phase::unknown;  // in the markers
  bool loop_has_begun = false;
  bool is_evaluating = false;
  EventGroup evaluation_events;
  bool has_declared_parameters = false;

  std::unordered_map<std::uint32_t, ThreadState> threads;
  std::uint32_t current_thread_id = 0;

  EventGroup events;                          // those that belong to nothing smaller
  std::optional<EventId> last_thinned_event;  // since the last window
  Microseconds last_event_time = 0;
  std::vector<std::array<Bytes, kStepSignCount>> step_peaks;   // by share, since each sign
  std::map<std::uint16_t, format::StepLevel> recorded_levels;  // by share, for the next step

  AddressMap<BlockId> blocks;
  HeapState heap;
  std::array<std::optional<std::uint16_t>, kSpaceCount> host_shares;
  std::map<std::uint32_t, DeviceState> devices;
  std::map<std::uint64_t, Segment> segments;
  std::map<std::uint64_t, std::pair<std::uint32_t, EventGroup>>
      handles;                                         // of cuMemCreate, with their devices
  std::map<std::uint64_t, DriverBlock> driver_blocks;  // by address
  std::map<std::uint64_t, DriverBlock> unmapped_driver_blocks;  // by handle
  std::map<std::uint64_t, std::size_t> communicators;           // in Process::communicators

  std::map<ProcessId, Bytes> children_copied;  // until this process is seen to have outlived that
  std::map<std::uint32_t, Bytes> limits;       // by device
  std::uint64_t refused_calls = 0;
  std::size_t private_pool_depth = 0;
  std::map<std::uint64_t, WaitingBlock> waiting_blocks;   // by address
  std::map<std::uint64_t, std::uint64_t> awaited_events;  // and their blocks' addresses
  std::deque<LaggingBlock> lagging_blocks;                // oldest first

  AddressMap<Node> nodes;
  AddressMap<BlockId> foreign_storages;        // saved, but made by no allocator: NumPy's
  std::set<std::uint64_t> foreign_parameters;  // mapped from a file, or inherited by a fork
  std::vector<BlockRef> setup_leaves;
  std::vector<BackwardPass> passes;  // of all threads

  std::multimap<std::uint64_t, std::uint64_t> mappings;  // address, inode; oldest first
  std::multiset<std::uint64_t> receiving;                // inodes

  std::map<std::uint32_t, LoaderQueues> queues;
  std::map<std::uint32_t, LoaderId> loader_identities;
  std::map<std::uint64_t, BlockId> delivered;  // blocks of batches in use, to find a copy's source

  std::unordered_map<std::uint64_t, std::uint64_t> optimizer_steps;
  std::unordered_map<std::uint64_t, std::uint64_t> model_calls;
  std::uint64_t last_model = 0;
  std::uint64_t calls_in_a_row = 0;  // of that model
};

struct SharedSegment {
  BlockId block = BlockId::none;
  std::size_t mappings = 0;
  std::size_t names_in_flight = 0;
  std::vector<ProcessId> descriptors_in_flight;  // by their senders
};

// NVML's latest figures for one GPU.
struct CardState {
  std::map<ProcessId, Reading> latest;
  std::map<ProcessId, Reading> settled;
  Reconciliation whole;
};

// What a child that is about to be forked will inherit.
struct Inheritance {
  std::uint64_t token = 0;
  std::multimap<std::uint64_t, std::uint64_t> mappings;
  EventGroup events;
};

struct LauncherState {
  Round round;
  EventGroup round_events;
};

// What all the families of a replay share.
struct Commons {
  CodeTable code;
  TextId accumulate_grad = code.intern("AccumulateGrad");
  TextId compiled_node = code.intern(kCompiledNode);
  std::mutex naming;  // for the texts and modules of `code`, which a replay can add to
  Families families;
};

// Of one family.
struct ReplayState {
  Commons* commons = nullptr;
  std::size_t family = 0;
  HostId host_id = {};
  Provenance* provenance = nullptr;
  Ledger ledger;

  Job job;  // its part
  Host host;
  Microseconds time = 0;
  Microseconds thinned_since = 0;                       // the end of the last window
  std::map<ProcessId, ProcessState> processes;          // until they end
  std::unordered_map<std::uint32_t, ProcessId> living;  // by pid
  // Processes that have exited, until the launcher has seen them gone.
  std::map<std::uint32_t, std::pair<ProcessId, EventGroup>> last_ended;
  // It outlasts the process, which still holds its values while it is exiting.
  std::map<ProcessId, ComputingState> computing;
  Pool<SaveId, SaveLink> saves;
  Pool<BatchId, OpenBatch> batches;

  std::unordered_map<std::uint64_t, SharedSegment> shared;  // by inode
  std::uint64_t segments_shared = 0;
  std::deque<Inheritance> forks;  // the latest
  std::map<MemoryId, CardState> cards;

  std::vector<LauncherState> launchers;  // as Run::launchers
  std::size_t speaker = 0;               // the one whose event is being replayed
  Tick first_abrupt_end = 0;             // of a process, since the last round
  EventGroup run_events;
  std::array<EventGroup, 4> extreme_samples;  // of the host

  const CodeTable& code() const { return commons->code; }
  Process& process(ProcessId id) { return job.processes[index(id)]; }
  Loader& loader(LoaderId id) { return job.loaders[index(id)]; }
  ProcessState* state_of(ProcessId id) {
    const auto state = processes.find(id);
    return state != processes.end() ? &state->second : nullptr;
  }

  // With the event that is being replayed as its first.
  EventGroup new_group() const {
    if (provenance == nullptr) return {};
    EventGroup group = provenance->new_group();
    group.add_event();
    return group;
  }
};

// The thread whose event is being replayed.
struct Where {
  ReplayState& replay;
  Process& process;
  ProcessState& state;
  ThreadState& thread;

  Job& job() const { return replay.job; }
  Ledger& ledger() const { return replay.ledger; }
  const CodeTable& code() const { return replay.code(); }
};

}  // namespace pinscope::analyzer
