// DDP's buckets, and the steps of LibTorch's optimizers. Python's optimizers are the bootstrap's.

#include "tracer/api/step_limit.h"
#include "tracer/hooks/blocks.h"
#include "tracer/hooks/hook.h"

namespace pinscope::tracer {
namespace {

void* run_step(Hook hook, void* result, void* optimizer, void* closure) {
  record(format::ScopeBegin{format::Scope::optimizer, 0});
  const AtScopeExit end([] { record(format::ScopeEnd{format::Scope::optimizer}); });
  reinterpret_cast<void* (*)(void*, void*, void*)>(next(hook))(result, optimizer, closure);
  end_step({format::StepSource::optimizer, address_of(optimizer)});
  return result;
}

}  // namespace

PINSCOPE_HOOK(void, initialize_buckets)(void* reducer, void* bucket_indices) {
  const ScopedValue buckets(t_blocks.use_of_new_blocks, format::Use::ddp_bucket);
  PINSCOPE_NEXT(initialize_buckets)(reducer, bucket_indices);
}

#define PINSCOPE_OPTIMIZER_HOOK(name)                                        \
  PINSCOPE_HOOK(void*, name)(void* result, void* optimizer, void* closure) { \
    return run_step(Hook::name, result, optimizer, closure);                 \
  }
PINSCOPE_OPTIMIZER_HOOK(sgd_step)
PINSCOPE_OPTIMIZER_HOOK(adam_step)
PINSCOPE_OPTIMIZER_HOOK(adamw_step)
PINSCOPE_OPTIMIZER_HOOK(adagrad_step)
PINSCOPE_OPTIMIZER_HOOK(rmsprop_step)
PINSCOPE_OPTIMIZER_HOOK(lbfgs_step)

}  // namespace pinscope::tracer
