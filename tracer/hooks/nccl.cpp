// NCCL's communicators and collectives.

#include "tracer/hooks/nccl.h"

#include <dlfcn.h>

#include "tracer/core/raw_memory.h"
#include "tracer/core/symbols.h"
#include "tracer/hooks/hook.h"
#include "tracer/stacks/current_stack.h"

namespace pinscope::tracer {
namespace {

using format::CommunicatorEvent;
using format::Operation;

constexpr int kNcclSystemError = 2;
constexpr int kNcclInProgress = 7;
constexpr u64 kSeveral = ~u64{0};
// By ncclDataType_t.
constexpr std::array<u64, 12> kElementBytes = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

struct UniqueId {
  std::array<char, 128> bytes;
};

// NCCL's symbols have no versions, and a process may hold several copies, each linked into some
// library. So a call has to go to the one that the loader would have given its caller.
void* function_for(const LoadedObject& caller, const char* name) {
  decltype(&dlsym) look_up = nullptr;
  decltype(&dlopen) open = nullptr;
  if (!find_symbol("dlsym", look_up) || !find_symbol("dlopen", open)) return find_next_symbol(name);
  void* function = look_up(RTLD_NEXT, name);
  if (function == nullptr && caller.path != nullptr && caller.path[0] != '\0') {
    // It stays open, so the function stays valid.
    if (void* library = open(caller.path, RTLD_LAZY | RTLD_NOLOAD))
      function = look_up(library, name);
  }
  return function != nullptr ? function : find_next_symbol(name);
}

struct Binding {
  Hook hook = Hook::count;
  LoadedObject caller;
  void* function = nullptr;
};

// Thread-local storage of the tracer's kind is scarce, so this holds only the latest few.
PINSCOPE_THREAD_LOCAL std::array<Binding, 6> t_bindings;
PINSCOPE_THREAD_LOCAL std::size_t t_bindings_made = 0;
PINSCOPE_THREAD_LOCAL bool t_is_in_nccl = false;
PINSCOPE_THREAD_LOCAL u64 t_group_subject = 0;

std::atomic<int> g_calls = 0;
std::atomic<u64> g_subject = 0;
std::array<std::atomic<u64>, 251> g_described = {};

Binding bind(Hook hook, const void* caller) {
  for (const Binding& binding : t_bindings) {
    if (binding.hook == hook && binding.caller.contains(caller)) return binding;
  }
  const LoadedObject object = object_containing(caller);
  const Binding binding = {hook, object, function_for(object, symbol_of(hook))};
  if (binding.function != nullptr) t_bindings[t_bindings_made++ % t_bindings.size()] = binding;
  return binding;
}

class NcclCall {
 public:
  NcclCall(Hook hook, const void* caller, u64 subject)
      : binding_(bind(hook, caller)), is_outermost_(!t_is_in_nccl) {
    if (!is_outermost_) return;
    t_is_in_nccl = true;
    g_subject = ++g_calls == 1 ? subject : 0;
  }
  ~NcclCall() {
    if (!is_outermost_) return;
    g_subject = 0;
    --g_calls;
    t_is_in_nccl = false;
  }
  NcclCall(const NcclCall&) = delete;
  NcclCall& operator=(const NcclCall&) = delete;

  // True if it succeeded, and is the job's call and not NCCL's own.
  template <class... Arguments>
  bool make(Arguments... arguments) {
    if (binding_.function != nullptr)
      status_ = reinterpret_cast<int (*)(Arguments...)>(binding_.function)(arguments...);
    return is_outermost_ && (status_ == 0 || status_ == kNcclInProgress);
  }
  int status() const { return status_; }

  std::optional<u32> ask(const char* name, u64 communicator) const {
    auto* get = reinterpret_cast<int (*)(u64, int*)>(function_for(binding_.caller, name));
    int value = 0;
    return get != nullptr && get(communicator, &value) == 0 ? std::optional<u32>(value)
                                                            : std::nullopt;
  }

 private:
  Binding binding_;
  bool is_outermost_;
  int status_ = kNcclSystemError;
};

// The work of a group is done at its end.
void add_to_group(u64 communicator) {
  t_group_subject =
      t_group_subject == 0 || t_group_subject == communicator ? communicator : kSeveral;
}

void record_opening(u64 communicator, std::optional<u32> size, std::optional<u32> rank) {
  Recording recording;
  if (!recording || communicator == 0) return;
  add_to_group(communicator);
  g_described[communicator % g_described.size()] = 0;
  const u32 stack = current_stack(recording);
  recording.write(
      format::Communicator{communicator, CommunicatorEvent::open, size, rank, std::nullopt, stack});
}

template <class... Arguments>
int open_one(NcclCall&& call, std::optional<u32> size, std::optional<u32> rank, u64* communicator,
             Arguments... arguments) {
  if (call.make(arguments...) && communicator != nullptr) record_opening(*communicator, size, rank);
  return call.status();
}

int close_one(Hook hook, const void* caller, u64 communicator) {
  record(format::Communicator{communicator, CommunicatorEvent::close});
  NcclCall call(hook, caller, communicator);
  call.make(communicator);
  return call.status();
}

// Where a collective has its count, which the type follows, and its communicator.
struct Signature {
  Operation operation;
  std::size_t count;
  std::size_t communicator;
};

// Every argument is a word, and passing more of them than a function takes does no harm.
int run_collective(Hook hook, const void* caller, Signature signature,
                   const std::array<u64, 9>& a) {
  const u64 communicator = a[signature.communicator];
  NcclCall call(hook, caller, communicator);
  if (!call.make(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]) || !is_traced())
    return call.status();
  add_to_group(communicator);
  // Only a communicator that has just taken work is sure to be ready for questions.
  if (call.status() == 0 &&
      g_described[communicator % g_described.size()].exchange(communicator) != communicator) {
    record(format::Communicator{
        communicator, CommunicatorEvent::describe, call.ask("ncclCommCount", communicator),
        call.ask("ncclCommUserRank", communicator), call.ask("ncclCommCuDevice", communicator)});
  }
  const auto type = static_cast<u32>(a[signature.count + 1]);
  const u64 element_bytes = type < kElementBytes.size() ? kElementBytes[type] : 0;
  record(format::Collective{communicator, signature.operation, a[signature.count] * element_bytes});
  return call.status();
}

}  // namespace

u64 communicator_being_called() { return g_calls == 1 ? g_subject.load() : 0; }

#define CALLER __builtin_return_address(0)
#define OPENING(name) NcclCall(Hook::name, CALLER, format::kNewCommunicator)

PINSCOPE_HOOK(int, ncclCommInitRank)(u64* made, int size, UniqueId id, int rank) {
  return open_one(OPENING(ncclCommInitRank), size, rank, made, made, size, id, rank);
}

PINSCOPE_HOOK(int, ncclCommInitRankConfig)(u64* made, int size, UniqueId id, int rank,
                                           void* config) {
  return open_one(OPENING(ncclCommInitRankConfig), size, rank, made, made, size, id, rank, config);
}

PINSCOPE_HOOK(int, ncclCommInitRankScalable)
(u64* made, int size, int rank, int id_count, void* ids, void* config) {
  return open_one(OPENING(ncclCommInitRankScalable), size, rank, made, made, size, rank, id_count,
                  ids, config);
}

PINSCOPE_HOOK(int, ncclCommSplit)(u64 parent, int color, int key, u64* made, void* config) {
  return open_one(OPENING(ncclCommSplit), {}, {}, made, parent, color, key, made, config);
}

PINSCOPE_HOOK(int, ncclCommInitAll)(u64* made, int size, const int* devices) {
  NcclCall call(Hook::ncclCommInitAll, CALLER, 0);
  if (call.make(made, size, devices)) {
    for (int rank = 0; rank < size; ++rank) record_opening(made[rank], size, rank);
  }
  return call.status();
}

PINSCOPE_HOOK(int, ncclCommDestroy)(u64 communicator) {
  return close_one(Hook::ncclCommDestroy, CALLER, communicator);
}

PINSCOPE_HOOK(int, ncclCommAbort)(u64 communicator) {
  return close_one(Hook::ncclCommAbort, CALLER, communicator);
}

PINSCOPE_HOOK(int, ncclGroupEnd)() {
  NcclCall call(Hook::ncclGroupEnd, CALLER, t_group_subject != kSeveral ? t_group_subject : 0);
  if (call.make()) t_group_subject = 0;
  return call.status();
}

#define PINSCOPE_TRANSFER_HOOK(name, operation, count, communicator)                        \
  PINSCOPE_HOOK(int, name)(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, u64 g, u64 h, u64 i) { \
    return run_collective(Hook::name, CALLER, {Operation::operation, count, communicator},  \
                          {a, b, c, d, e, f, g, h, i});                                     \
  }
#define PINSCOPE_COLLECTIVE_HOOK(name, operation, communicator) \
  PINSCOPE_TRANSFER_HOOK(name, operation, 2, communicator)      \
  PINSCOPE_TRANSFER_HOOK(name##Config, operation, 2, communicator)

PINSCOPE_TRANSFER_HOOK(ncclBcast, broadcast, 1, 4)
PINSCOPE_TRANSFER_HOOK(ncclSend, send, 1, 4)
PINSCOPE_TRANSFER_HOOK(ncclRecv, receive, 1, 4)
PINSCOPE_COLLECTIVE_HOOK(ncclAllReduce, all_reduce, 5)
PINSCOPE_COLLECTIVE_HOOK(ncclAllGather, all_gather, 4)
PINSCOPE_COLLECTIVE_HOOK(ncclReduceScatter, reduce_scatter, 5)
PINSCOPE_COLLECTIVE_HOOK(ncclBroadcast, broadcast, 5)
PINSCOPE_COLLECTIVE_HOOK(ncclReduce, reduce, 6)
PINSCOPE_COLLECTIVE_HOOK(ncclAlltoAll, all_to_all, 4)
PINSCOPE_COLLECTIVE_HOOK(ncclGather, gather, 5)
PINSCOPE_COLLECTIVE_HOOK(ncclScatter, scatter, 5)

}  // namespace pinscope::tracer
