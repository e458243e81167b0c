// cuBLAS is given its workspace as a block of PyTorch's allocator, which is how that block is
// known.

#include "tracer/core/raw_memory.h"
#include "tracer/core/recording.h"
#include "tracer/hooks/hook.h"

namespace pinscope::tracer {
namespace {

using Pointer = const void*;

void label(Pointer workspace) {
  if (workspace != nullptr) {
    record(format::Label{{address_of(workspace)}, format::Use::library_workspace});
  }
}

int set_workspace(Hook hook, Pointer handle, Pointer workspace, std::size_t bytes) {
  label(workspace);
  return call_next(hook, handle, workspace, bytes);
}

template <class... Arguments>
int matmul(Hook hook, Pointer workspace, Arguments... arguments) {
  label(workspace);
  return call_next(hook, arguments...);
}

}  // namespace

PINSCOPE_CUDA_HOOK(cublasSetWorkspace_v2, set_workspace,
                   (Pointer handle, Pointer workspace, std::size_t bytes), handle, workspace, bytes)
PINSCOPE_CUDA_HOOK(cublasLtMatmul, matmul,
                   (Pointer handle, Pointer operation, Pointer alpha, Pointer a, Pointer a_layout,
                    Pointer b, Pointer b_layout, Pointer beta, Pointer c, Pointer c_layout,
                    Pointer d, Pointer d_layout, Pointer algorithm, Pointer workspace,
                    std::size_t bytes, Pointer stream),
                   workspace, handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout,
                   d, d_layout, algorithm, workspace, bytes, stream)

}  // namespace pinscope::tracer
