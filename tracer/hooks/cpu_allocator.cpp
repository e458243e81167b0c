#include "tracer/hooks/blocks.h"
#include "tracer/hooks/hook.h"
#include "tracer/stacks/current_stack.h"

namespace pinscope::tracer {

PINSCOPE_THREAD_LOCAL ThreadBlocks t_blocks;

PINSCOPE_HOOK(void*, alloc_cpu)(std::size_t bytes) {
  void* data = nullptr;
  const AtScopeExit record_outcome([&] {
    Recording recording;
    if (!recording || bytes == 0) return;
    audit_hooks(recording);
    const u32 stack = current_stack(recording);
    if (data != nullptr) {
      write_block(recording, format::CpuAlloc{{address_of(data)}, bytes, stack}, bytes);
    } else {
      recording.write(format::OutOfMemory{format::Allocator::cpu, 0, bytes, stack});
    }
  });
  data = PINSCOPE_NEXT(alloc_cpu)(bytes);
  return data;
}

// Every free is recorded before it happens, or another thread could record the address first.
PINSCOPE_HOOK(void, free_cpu)(void* data) {
  if (data != nullptr) record(format::Free{{address_of(data)}});
  PINSCOPE_NEXT(free_cpu)(data);
}

}  // namespace pinscope::tracer
