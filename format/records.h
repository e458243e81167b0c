// Every record of a trace: the contract between recording and analysis.
//
// Kinds, enumerators and field order are stored in traces, so none may change. New kinds start at
// kFirstSizedKind; those carry their length, so readers skip unknown kinds and unknown last fields.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>

namespace pinscope::format {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using Text = std::string_view;

inline constexpr std::uint8_t kFirstSizedKind = 32;

// Stored as the difference from the previous address of its sort in the chunk.
template <int Sort>
struct DeltaCoded {
  static constexpr int kSort = Sort;
  u64 value = 0;
  bool operator==(const DeltaCoded&) const = default;
};
using Address = DeltaCoded<0>;
using NodeAddress = DeltaCoded<1>;

#define PINSCOPE_RECORD(number, ...)              \
  static constexpr std::uint8_t kKind = number;   \
  auto fields() { return std::tie(__VA_ARGS__); } \
  constexpr auto fields() const { return std::tie(__VA_ARGS__); }

// Order, time and thread. The reader consumes these and stamps the events that follow.

struct Skip {
  u64 events;  // that other threads recorded meanwhile
  PINSCOPE_RECORD(1, events)
};
struct Clock {
  u64 elapsed_us;
  PINSCOPE_RECORD(2, elapsed_us)
};
struct Thread {
  u32 thread;
  PINSCOPE_RECORD(3, thread)
};

// Blocks of PyTorch's allocators.

struct CpuAlloc {
  Address address;
  u64 bytes;
  u32 stack;
  PINSCOPE_RECORD(4, address, bytes, stack)
};
struct DeviceAlloc {
  Address address;
  u64 requested;
  u64 padding;
  u32 device;
  u64 stream;
  u32 stack;
  PINSCOPE_RECORD(5, address, requested, padding, device, stream, stack)
};
struct PinnedAlloc {
  Address address;
  u64 requested;
  u64 padding;
  u32 stack;
  PINSCOPE_RECORD(6, address, requested, padding, stack)
};
struct Free {
  Address address;
  PINSCOPE_RECORD(7, address)
};

enum class Use : std::uint8_t {
  parameter = 1,
  buffer,
  gradient,
  optimizer_state,
  model_input,
  packed,  // made by a saved-tensor pack hook
  ddp_bucket,
  communication,
  library_workspace,
  dataset,
};
// The block that starts at `address` was seen to be used in this way.
struct Label {
  Address address;
  Use use;
  PINSCOPE_RECORD(8, address, use)
};

enum class CopyDirection : std::uint8_t { host_to_host, to_device, to_host, on_device, inferred };
struct Copy {
  Address source;
  Address destination;
  u64 bytes;
  CopyDirection direction;
  PINSCOPE_RECORD(9, source, destination, bytes, direction)
};

// A host tensor's to() made this device block, by way of however many copies.
struct Upload {
  Address source;
  Address destination;
  PINSCOPE_RECORD(16, source, destination)
};

// to() made this block from another on the same device, as autocast does.
struct Cast {
  Address source;
  Address destination;
  PINSCOPE_RECORD(18, source, destination)
};

// The tensor that the large block at `address` was just allocated for.
struct TensorShape {
  Address address;
  u32 dtype;          // a c10::ScalarType
  Text sizes;         // such as "12288,151936"
  u32 operator_name;  // a name, such as "aten::linear"
  PINSCOPE_RECORD(94, address, dtype, sizes, operator_name)
};

// Python refers to a tensor in the block at `address` by `path`, such as "metric.preds[*]".
struct KeptBy {
  Address address;
  u32 path;            // a name
  u32 function;        // a name: whose local variable starts the path, or 0
  bool through_graph;  // the path leads to another tensor, whose graph has saved this one
  PINSCOPE_RECORD(95, address, path, function, through_graph)
};

// The tensors that Python refers to in this block are views of only `bytes` of it. It follows the
// block's KeptBy.
struct KeptView {
  Address address;
  u64 bytes;
  PINSCOPE_RECORD(115, address, bytes)
};

// The host has waited for a few numbers from the GPU, as item() does.
struct ScalarRead {
  u32 stack;
  PINSCOPE_RECORD(116, stack)
};

// From here on the job evaluates a model, or trains it again.
struct Evaluation {
  bool begins;
  PINSCOPE_RECORD(105, begins)
};

// The heap: host memory that is no tensor's.

struct HeapAlloc {
  Address address;
  u64 bytes;
  u32 stack;
  PINSCOPE_RECORD(106, address, bytes, stack)
};
struct HeapFree {
  Address address;
  PINSCOPE_RECORD(107, address)
};
// What a stack now holds in blocks that are too small for those records, as its samples estimate
// it, and in the resident pages of its anonymous mappings.
struct HeapLevel {
  u32 stack;
  u64 bytes;
  PINSCOPE_RECORD(108, stack, bytes)
};
// As KeptBy, for most of such a level.
struct HeapLevelKeptBy {
  u32 stack;
  u32 path;
  u32 function;
  PINSCOPE_RECORD(109, stack, path, function)
};
struct HeapUsage {
  u64 anonymous;      // resident in the whole process
  u64 free_bytes;     // in the pools of malloc and Python, of which some may not be resident
  u32 busiest_stack;  // that has asked for the most since the last of these
  bool is_between_steps;
  PINSCOPE_RECORD(110, anonymous, free_bytes, busiest_stack, is_between_steps)
};

// to() was asked to copy this storage to the device with non_blocking=True.
struct AsyncUpload {
  Address source;
  u64 bytes;
  u32 stack;
  PINSCOPE_RECORD(111, source, bytes, stack)
};

// torch.compile has compiled a function.
struct Compilation {
  Text function;  // its name, file and line
  Text change;    // since the last time, such as "the shape of x"
  u64 duration_us;
  u32 stack;
  PINSCOPE_RECORD(112, function, change, duration_us, stack)
};

// Autograd.

// `node` became the gradient function of the tensor stored at `output`. Repeats for each output.
struct NodeOutput {
  NodeAddress node;
  Address output;
  u32 type_name;
  u32 stack;
  PINSCOPE_RECORD(10, node, output, type_name, stack)
};
struct Leaf {
  NodeAddress node;
  Address address;
  PINSCOPE_RECORD(11, node, address)
};
enum class Saver : std::uint8_t { next_node, last_node, pack_hook };
struct Save {
  Address address;
  u64 bytes;  // of the whole storage
  Saver saver;
  PINSCOPE_RECORD(12, address, bytes, saver)
};
// Comes before the Save of a tensor that is smaller or larger than its storage.
struct SaveView {
  u64 bytes;
  PINSCOPE_RECORD(17, bytes)
};
struct NodeBegin {
  NodeAddress node;
  PINSCOPE_RECORD(13, node)
};
struct NodeEnd {
  PINSCOPE_RECORD(14, )
};
struct NodeFree {
  NodeAddress node;
  PINSCOPE_RECORD(15, node)
};
struct BackwardBegin {
  bool keep_graph;
  bool create_graph;
  bool accumulate;  // backward(), as opposed to autograd.grad()
  u32 stack;
  PINSCOPE_RECORD(32, keep_graph, create_graph, accumulate, stack)
};
struct BackwardEnd {
  bool has_raised;
  PINSCOPE_RECORD(33, has_raised)
};

// CUDA calls.

enum class CudaCall : std::uint8_t {
  malloc,
  malloc_async,
  malloc_managed,
  host_alloc,
  malloc_host,
  host_register,
  mem_create,
  mem_release,
  mem_map,
  mem_unmap,
  mem_address_reserve,
  mem_address_free,
};
struct CudaAlloc {
  CudaCall call;
  u64 address;
  u64 bytes;
  u32 device;
  u64 stream;
  u64 pool;          // 0 is the default pool
  bool for_pytorch;  // a segment that one of PyTorch's allocators cuts blocks from
  u32 stack;
  PINSCOPE_RECORD(34, call, address, bytes, device, stream, pool, for_pytorch, stack)
};
struct CudaFree {
  u64 address;
  PINSCOPE_RECORD(35, address)
};
struct VirtualMemory {
  CudaCall call;
  u64 handle;
  u64 address;
  u64 bytes;
  std::optional<u32> device;  // of mem_create; absent for host memory
  PINSCOPE_RECORD(36, call, handle, address, bytes, device)
};
struct CudaFailure {
  CudaCall call;
  u64 bytes;
  u32 error;
  u32 stack;
  PINSCOPE_RECORD(37, call, bytes, error, stack)
};
struct Gpu {
  u32 device;
  Text uuid;
  Text name;
  u64 capacity;
  PINSCOPE_RECORD(38, device, uuid, name, capacity)
};
// The device allocator's own count, whenever it differs from the last one.
struct AllocatorReserved {
  u32 device;
  u64 bytes;
  PINSCOPE_RECORD(39, device, bytes)
};
enum class Allocator : std::uint8_t { device, pinned, cpu, shared, heap };
struct OutOfMemory {
  Allocator allocator;
  u32 device;
  u64 requested;
  u32 stack;
  std::optional<u64> driver_free;  // what CUDA said was free on the device
  std::optional<u64> stream;
  PINSCOPE_RECORD(40, allocator, device, requested, stack, driver_free, stream)
};
// From torch.cuda.set_per_process_memory_fraction.
struct MemoryLimit {
  u32 device;
  u64 bytes;
  PINSCOPE_RECORD(75, device, bytes)
};
// The size of the driver's pool behind cudaMallocAsync, whenever it differs from the last one.
struct PoolReserved {
  u32 device;
  u64 bytes;
  PINSCOPE_RECORD(76, device, bytes)
};
// Between its two ends, new segments go to a private pool, as while a CUDA graph is captured.
struct PrivatePool {
  bool begins;
  PINSCOPE_RECORD(77, begins)
};
// Comes before the Free of a block that another stream has used. It cannot be used again until each
// such event is done.
struct AwaitEvent {
  u64 address;
  u64 event;
  PINSCOPE_RECORD(78, address, event)
};
struct EventDone {
  u64 event;
  PINSCOPE_RECORD(79, event)
};

// In a dry run: the host has waited for the GPU, which is then done with every block that came with
// an AwaitEvent, except the last `later_blocks`.
struct HostWait {
  u64 later_blocks;
  PINSCOPE_RECORD(91, later_blocks)
};
enum class Overhead : std::uint8_t { context, nccl };
// In a dry run: all that a real GPU would now give to this purpose in this process. The typical
// size is kept from the job. If bytes are `missing`, there was no room, and nothing has changed.
struct Withheld {
  Text uuid;
  u32 device;
  Overhead overhead;
  u64 least;
  u64 typical;
  u64 most;
  u64 missing;
  u32 stack;
  PINSCOPE_RECORD(90, uuid, device, overhead, least, typical, most, missing, stack)
};

// What CUPTI shows, beyond the calls above.

enum class DriverCall : std::uint8_t { alloc, free, create, release, map, unmap };
inline constexpr u64 kNewCommunicator = 1;
// Of a library that reaches the driver by its own way. `library` is the name of its file.
struct DriverMemory {
  DriverCall call;
  u64 address;
  u64 handle;
  u64 bytes;
  std::optional<u32> device;  // of alloc and create; absent for host memory
  u32 library;
  u64 communicator;  // of the one NCCL call under way, or kNewCommunicator, or 0
  u32 stack;
  PINSCOPE_RECORD(65, call, address, handle, bytes, device, library, communicator, stack)
};
struct GpuContext {
  u32 device;
  bool begins;
  u32 stack;
  PINSCOPE_RECORD(66, device, begins, stack)
};
enum class GpuWork : std::uint8_t { kernel, pageable_copy, pinned_copy, device_copy };
// These come late, in batches and in any order. `begin_ns` is on the stream's monotonic clock.
struct GpuInterval {
  GpuWork work;
  u32 device;
  u64 begin_ns;
  u64 duration_ns;
  u64 bytes;
  PINSCOPE_RECORD(67, work, device, begin_ns, duration_ns, bytes)
};

// NCCL and DataParallel.

enum class CommunicatorEvent : std::uint8_t { open, describe, close };
struct Communicator {
  u64 handle;
  CommunicatorEvent event;
  std::optional<u32> size;
  std::optional<u32> rank;
  std::optional<u32> device;
  u32 stack;
  PINSCOPE_RECORD(68, handle, event, size, rank, device, stack)
};
enum class Operation : std::uint8_t {
  all_reduce,
  all_gather,
  reduce_scatter,
  broadcast,
  reduce,
  all_to_all,
  gather,
  scatter,
  send,
  receive,
};
struct Collective {
  u64 handle;
  Operation operation;
  u64 bytes;  // the call's count times its element's size
  PINSCOPE_RECORD(69, handle, operation, bytes)
};
// DataParallel cuts up the arguments of a call. The rows are the lengths that it cuts.
struct Scatter {
  u32 devices;
  u64 fewest_rows;
  u64 most_rows;
  u32 stack;
  PINSCOPE_RECORD(70, devices, fewest_rows, most_rows, stack)
};

// A stand-in for cuDNN ran a convolution, in a workspace whose size it had estimated.
struct Convolution {
  u64 workspace;      // 0 if it had none
  u64 operand_bytes;  // its input, weight and output
  PINSCOPE_RECORD(86, workspace, operand_bytes)
};

// A stand-in for the GPU made something up. `subject` and `value` are names.
enum class Substitute : std::uint8_t {
  error_check,  // that an operator makes of its own input or result
  float_scalar,
  boolean,
  integer_scalar,
  values,         // any others that the job asked for
  operator_size,  // that an operator read for itself
  workspace,      // taken to be empty
  buffer,         // of `bytes`, by a formula
};
struct Substitution {
  Substitute substitute;
  u32 subject;
  u32 value;
  u64 address;
  u64 bytes;
  u32 stack;
  PINSCOPE_RECORD(71, substitute, subject, value, address, bytes, stack)
};

// What came of an estimate that a dry run gave the job in place of a value.
enum class EstimateUse : std::uint8_t {
  shown,      // nothing that followed can have taken a size from it
  size,       // an operator's result has that size, which has a least and a most
  number,     // has a least and a most, and may have been used as a size
  unbounded,  // has neither, and may have been used as a size
  branch,
  unknown_size,  // an operator's result has that size, and nothing bounds it
  may_skip,      // has a most, for which the job may do work that it did not
  picks,         // indices, such as predicted classes, which have no worst case
};
struct Estimate {
  EstimateUse use;
  u32 reader;  // a name
  u32 stack;
  PINSCOPE_RECORD(82, use, reader, stack)
};
// A dry run computes values inside the job's process. What that takes is not the job's.
struct Computing {
  bool begins;
  u64 own_bytes;  // resident, beside the computation
  u64 job_bytes;  // resident without those, if it begins
  PINSCOPE_RECORD(83, begins, own_bytes, job_bytes)
};

// Shared memory. A segment is known by its inode.

struct SharedMap {
  u64 address;
  u64 bytes;
  u64 header_bytes;  // that come before the tensor, and are part of `bytes`
  u64 inode;
  u32 stack;
  PINSCOPE_RECORD(41, address, bytes, header_bytes, inode, stack)
};
struct SharedUnmap {
  u64 address;
  PINSCOPE_RECORD(42, address)
};
enum class Transfer : std::uint8_t {
  descriptor_sent,
  descriptor_received,
  name_sent,
  name_received
};
struct SharedTransfer {
  Transfer transfer;
  u64 segment;  // the inode for a descriptor; for a name, where this process maps it
  PINSCOPE_RECORD(43, transfer, segment)
};

// The structure of the program.

enum class Scope : std::uint8_t { range, module, optimizer };
struct ScopeBegin {
  Scope scope;
  u32 name;
  PINSCOPE_RECORD(44, scope, name)
};
struct ScopeEnd {
  Scope scope;
  PINSCOPE_RECORD(45, scope)
};
enum class StepSource : std::uint8_t { mark, optimizer, model_call };
struct Step {
  StepSource source;
  u64 object;  // which optimizer or module
  PINSCOPE_RECORD(46, source, object)
};

// The first three are as in StepSource.
enum class Omission : std::uint8_t {
  marks,
  optimizer_steps,
  model_calls,
  backward_passes,
  batches,
  time
};
// In the `duration_us` before this, the trace was thinned, and has lost `count` of these.
struct Omitted {
  Omission what;
  u64 object;  // as in Step; of batches, the loader's identity
  u64 count;
  u64 duration_us;
  PINSCOPE_RECORD(74, what, object, count, duration_us)
};

// Where the trace was thinned: how many of these there have been in all, up to here.
struct Counted {
  Omission what;
  std::optional<u64> object;  // as in Omitted
  u64 total;
  PINSCOPE_RECORD(92, what, object, total)
};
// Where the trace was thinned: what the process held of one memory at the step that is counted
// next, and the most since the step before.
struct StepLevel {
  Allocator allocator;
  u32 device;
  u64 peak_allocated;
  u64 allocated;
  u64 reserved;
  PINSCOPE_RECORD(93, allocator, device, peak_allocated, allocated, reserved)
};

// Python's cycle collector runs on this thread.
struct Collection {
  bool begins;
  PINSCOPE_RECORD(60, begins)
};

// A run of that collector has taken long enough to be noticed.
struct SlowCollection {
  u32 stack;
  u64 duration_us;
  PINSCOPE_RECORD(117, stack, duration_us)
};

// Loaders. A handle stands for one set of queues; handles with one identity are one loader.

struct LoaderOpen {
  u32 handle;
  u32 identity;
  u32 num_workers;
  std::optional<u32> prefetch_factor;
  std::optional<u64> batch_size;
  bool pin_memory;
  bool persistent_workers;
  Text name;
  u32 stack;
  PINSCOPE_RECORD(47, handle, identity, num_workers, prefetch_factor, batch_size, pin_memory,
                  persistent_workers, name, stack)
};
struct LoaderWorker {
  u32 handle;
  u32 worker;
  u32 pid;
  PINSCOPE_RECORD(48, handle, worker, pid)
};
enum class LoaderAction : std::uint8_t { wait_begin, wait_end, close };
struct LoaderEvent {
  u32 handle;
  LoaderAction action;
  PINSCOPE_RECORD(49, handle, action)
};
enum class BatchStage : std::uint8_t {
  dispatch,
  fetch_begin,
  fetch_end,
  send,
  pin_begin,
  pin_end,
  hand_over,
  drop,
};
struct BatchEvent {
  u32 handle;  // in a worker process, one that it did not open means the loader that it works for
  u64 batch;
  BatchStage stage;
  u32 worker;  // of a dispatch
  PINSCOPE_RECORD(50, handle, batch, stage, worker)
};

// The size of a batch's tensors, whatever made their storages.
struct BatchBytes {
  u32 handle;
  u64 bytes;
  PINSCOPE_RECORD(59, handle, bytes)
};

// Where the fetching thread's time went, for a fetch that follows a slow one.
struct FetchCost {
  u32 handle;
  u64 wall_us;
  u64 cpu_us;
  std::optional<u64> runnable_us;  // waiting for a core
  PINSCOPE_RECORD(61, handle, wall_us, cpu_us, runnable_us)
};

// Where a line's time went, in one fetch that was followed line by line.
struct FetchLine {
  u32 handle;
  u32 stack;
  u64 cpu_us;
  u64 reading_us;
  u64 blocked_us;  // on anything but a read or a core
  PINSCOPE_RECORD(113, handle, stack, cpu_us, reading_us, blocked_us)
};
// What the process could run on in such a fetch, and how many of its threads wanted to.
struct FetchCores {
  u32 handle;
  Text cores;            // its affinity, such as "0,1"
  u32 quota_millicores;  // of its cgroup, or 0
  u32 busy_threads;
  PINSCOPE_RECORD(114, handle, cores, quota_millicores, busy_threads)
};

// How workers get the data set, and its longest container of Python objects.
struct LoaderSource {
  u32 handle;
  Text start_method;
  Text container;
  u64 objects;
  bool is_iterable;
  PINSCOPE_RECORD(62, handle, start_method, container, objects, is_iterable)
};

// The process, and what the launcher sees of it.

// As the process itself sees them, which in a container the launcher may not. 0 is unknown.
struct Resources {
  u64 descriptors;
  u64 descriptor_limit;
  u64 shm_size;
  u64 shm_used;
  u32 cores;
  PINSCOPE_RECORD(63, descriptors, descriptor_limit, shm_size, shm_used, cores)
};
// A worker's anonymous pages, at its start and at its end.
struct WorkerPages {
  u64 anonymous;
  std::optional<u64> shared_dirty;  // absent at the start, when they all are
  PINSCOPE_RECORD(64, anonymous, shared_dirty)
};

enum class ErrorCause : std::uint8_t {
  other,
  allocator_memory,  // one of PyTorch's allocators ran out
  cuda_memory,       // CUDA itself, or a library such as cuBLAS or NCCL, ran out
};
// The Python exception that ended the process, or only the thread that records it. The cause may
// lie further down its chain.
struct UncaughtError {
  ErrorCause cause;
  u32 stack;
  bool ended_only_thread;
  PINSCOPE_RECORD(80, cause, stack, ended_only_thread)
};

struct Property {
  Text key;
  Text value;
  PINSCOPE_RECORD(51, key, value)
};
struct Blind {
  Text hook;
  Text reason;
  PINSCOPE_RECORD(52, hook, reason)
};
struct Fork {
  u64 token;
  PINSCOPE_RECORD(53, token)
};
struct ProcessSample {
  u32 pid;
  u32 parent_pid;
  Text name;
  u64 rss;
  std::optional<u64> pss;
  std::optional<u64> private_dirty;
  std::optional<u32> descriptors;
  std::optional<u64> descriptor_limit;
  u64 cpu_us;
  std::optional<u64> read_bytes;
  std::optional<u64> storage_read_bytes;
  std::optional<u64> file_pss;
  std::optional<u64> anonymous;
  std::optional<u64> shared_dirty;
  std::optional<u64> shared_memory_pss;
  std::optional<u64> library_data;  // anonymous pages in the variables of programs and libraries
  PINSCOPE_RECORD(54, pid, parent_pid, name, rss, pss, private_dirty, descriptors, descriptor_limit,
                  cpu_us, read_bytes, storage_read_bytes, file_pss, anonymous, shared_dirty,
                  shared_memory_pss, library_data)
};
struct ProcessGone {
  u32 pid;
  PINSCOPE_RECORD(55, pid)
};
// Ends a round of process samples.
struct HostSample {
  std::optional<u64> memory_total;
  std::optional<u64> memory_available;
  std::optional<u64> cgroup_limit;
  std::optional<u64> cgroup_usage;
  std::optional<u64> cgroup_oom_kills;
  std::optional<u64> shm_size;
  std::optional<u64> shm_used;
  PINSCOPE_RECORD(56, memory_total, memory_available, cgroup_limit, cgroup_usage, cgroup_oom_kills,
                  shm_size, shm_used)
};
// What NVML says of one of the job's processes, and then of the whole card.
struct GpuProcessSample {
  Text uuid;
  u32 pid;
  u64 bytes;
  PINSCOPE_RECORD(72, uuid, pid, bytes)
};
struct GpuSample {
  Text uuid;
  u64 used;
  PINSCOPE_RECORD(73, uuid, used)
};
struct Note {
  Text kind;
  Text text;
  PINSCOPE_RECORD(57, kind, text)
};
enum class FileAction : std::uint8_t { created, changed, deleted, refused, cached };
// What a dry run's job did to a path, and the real file was spared. `files` counts those below it.
struct FileChange {
  FileAction action;
  Text path;
  u64 files;
  PINSCOPE_RECORD(81, action, path, files)
};
struct RunEnd {
  std::optional<u32> exit_code;
  std::optional<u32> signal;
  u32 streams;  // in the folder at that time
  PINSCOPE_RECORD(58, exit_code, signal, streams)
};

// Definitions. Ids belong to their stream, count up from 1 for each sort, and 0 means none.

struct Name {
  u32 id;
  Text text;
  PINSCOPE_RECORD(96, id, text)
};
struct PythonFrame {
  u32 stack;
  u32 caller;
  u32 function_name;
  u32 file_name;
  u32 line;
  u32 module;  // the nn.Module that this frame calls
  PINSCOPE_RECORD(97, stack, caller, function_name, file_name, line, module)
};
struct NativeFrame {
  u32 stack;
  u32 caller;
  u32 library_name;
  u64 offset;
  PINSCOPE_RECORD(98, stack, caller, library_name, offset)
};
struct Module {
  u32 id;
  u32 class_name;
  PINSCOPE_RECORD(99, id, class_name)
};
struct ModulePath {
  u32 module;
  u32 model;  // numbers the outermost modules, whose own path is empty
  Text path;
  PINSCOPE_RECORD(100, module, model, path)
};
// Where PyTorch or Python's own library is, whose lines are not the user's.
struct FrameworkFolder {
  Text path;
  bool is_torch;
  PINSCOPE_RECORD(103, path, is_torch)
};
// The launcher adds these after the run, so that the trace reads the same on any machine.
// Inlined calls give several symbols for one offset, innermost first.
struct Symbol {
  Text library;
  u64 offset;
  Text function;
  Text file;
  u32 line;
  PINSCOPE_RECORD(101, library, offset, function, file, line)
};
struct SourceLine {
  Text file;
  u32 line;
  Text text;
  PINSCOPE_RECORD(102, file, line, text)
};
// A line that puts something into a container on a keeper's path. Its text is a SourceLine.
struct Insertion {
  Text file;
  u32 line;
  Text container;
  Text functions;  // that it lies in, each with a dot after it
  PINSCOPE_RECORD(124, file, line, container, functions)
};
// Kind 104 is in stored traces, and is skipped.
// A notebook's cell, whose text is in no file of that name. The launcher reads it from `copy`.
struct Cell {
  Text file;
  u32 number;
  Text copy;
  PINSCOPE_RECORD(120, file, number, copy)
};
// What a line of the code that torch.compile generated stands for. The module's path is within the
// module that runs that code.
struct CompiledLine {
  Text file;
  u32 line;
  u32 stack;
  Text module_path;
  Text module_class;
  PINSCOPE_RECORD(121, file, line, stack, module_path, module_class)
};
// An integer that a module was constructed with.
struct ModuleArgument {
  u32 module;
  Text name;
  u64 value;
  PINSCOPE_RECORD(122, module, name, value)
};

enum class Training : std::uint8_t {
  trained,    // it has, or lies in a module that has, a parameter in an optimizer; or is not known
  untrained,  // it has parameters that require gradients, and are in no optimizer
  untrained_in_a_graph,  // likewise, and its model's inputs require gradients
  passive,               // it needs a graph only if something before it does
};
// Only for the modules of a model that has untrained ones. A later record replaces an earlier one.
struct ModuleTraining {
  u32 module;
  Training training;
  PINSCOPE_RECORD(123, module, training)
};

#undef PINSCOPE_RECORD

template <class... Records>
struct RecordList {};

using ControlRecords = RecordList<Skip, Clock, Thread>;
using EventRecords = RecordList<
    CpuAlloc, DeviceAlloc, PinnedAlloc, Free, Label, Copy, Upload, NodeOutput, Leaf, Save,
    NodeBegin, NodeEnd, NodeFree, BackwardBegin, BackwardEnd, CudaAlloc, CudaFree, VirtualMemory,
    CudaFailure, Gpu, AllocatorReserved, OutOfMemory, SharedMap, SharedUnmap, SharedTransfer,
    ScopeBegin, ScopeEnd, Step, LoaderOpen, LoaderWorker, LoaderEvent, BatchEvent, Property, Blind,
    Fork, ProcessSample, ProcessGone, HostSample, Note, RunEnd, BatchBytes, SaveView, Collection,
    FetchCost, LoaderSource, Resources, WorkerPages, Cast, DriverMemory, GpuContext, GpuInterval,
    Communicator, Collective, Scatter, Substitution, GpuProcessSample, GpuSample, Omitted,
    MemoryLimit, PoolReserved, PrivatePool, AwaitEvent, EventDone, UncaughtError, FileChange,
    Estimate, Computing, Withheld, HostWait, Convolution, Counted, StepLevel, TensorShape, KeptBy,
    Evaluation, HeapAlloc, HeapFree, HeapLevel, HeapLevelKeptBy, HeapUsage, AsyncUpload,
    Compilation, FetchLine, FetchCores, KeptView, ScalarRead, SlowCollection>;
using DefinitionRecords =
    RecordList<Name, PythonFrame, NativeFrame, Module, ModulePath, FrameworkFolder, Symbol,
               SourceLine, Cell, CompiledLine, ModuleArgument, ModuleTraining, Insertion>;

}  // namespace pinscope::format
