// Blocks of PyTorch's pinned allocator. It reports nothing, so its allocate() and the deleter that
// it hands out are wrapped.

#include "tracer/hooks/blocks.h"
#include "tracer/hooks/hook.h"
#include "tracer/stacks/current_stack.h"

namespace pinscope::tracer {
namespace {

using Deleter = void (*)(void*);

std::atomic<bool> g_attached = false;
std::atomic<Allocate> g_allocate = nullptr;
std::atomic<Deleter> g_deleter = nullptr;
VirtualTable g_table;
Once g_reported;

void release(void* context) {
  record(format::Free{{address_of(pinned_block_data(context))}});
  g_deleter.load(std::memory_order_relaxed)(context);
}

bool is_the_one_deleter(Deleter deleter) {
  Deleter known = nullptr;
  return g_deleter.compare_exchange_strong(known, deleter) || known == deleter;
}

void record_block(Recording& recording, DataPtr& block, u64 requested) {
  const std::optional<u64> bytes = pinned_block_bytes(block, requested);
  if (!bytes || !is_the_one_deleter(block.deleter)) {
    if (g_reported.first_time()) {
      recording.write_blind("pinned_blocks", "this PyTorch's pinned block layout is not known");
    }
    return;
  }
  block.deleter = release;
  const u32 stack = current_stack(recording);
  write_block(recording,
              format::PinnedAlloc{{address_of(block.data)}, requested, *bytes - requested, stack},
              requested);
}

DataPtr* allocate(DataPtr* result, void* allocator, std::size_t bytes) {
  bool succeeded = false;
  const AtScopeExit record_outcome([&] {
    Recording recording;
    if (!recording || bytes == 0) return;
    if (!succeeded) {
      const u32 stack = current_stack(recording);
      recording.write(format::OutOfMemory{format::Allocator::pinned, 0, bytes, stack});
    } else if (result->data != nullptr) {
      record_block(recording, *result, bytes);
    }
  });
  const ScopedValue inside(t_blocks.in_pinned_allocator, true);
  g_allocate.load(std::memory_order_relaxed)(result, allocator, bytes);
  succeeded = true;
  return result;
}

// If this fails, what the allocator takes from CUDA is recorded as blocks with no owner.
void attach(void* allocator) {
  if (g_attached.load(std::memory_order_relaxed) || !is_traced() || g_attached.exchange(true)) {
    return;
  }
  const int error = errno;
  replace_allocate(allocator, allocate, g_allocate, g_table);
  errno = error;
}

}  // namespace

PINSCOPE_HOOK(void, set_host_allocator)
(std::int8_t device_type, void* allocator, std::uint8_t priority) {
  if (device_type == kCudaDevice) attach(allocator);
  PINSCOPE_NEXT(set_host_allocator)(device_type, allocator, priority);
}

// Versions before setHostAllocator.
PINSCOPE_HOOK(void*, get_caching_host_allocator)() {
  void* allocator = PINSCOPE_NEXT(get_caching_host_allocator)();
  attach(allocator);
  return allocator;
}

}  // namespace pinscope::tracer
