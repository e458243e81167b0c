// cuBLAS and cuBLASLt. PyTorch allocates their workspaces itself, so those are exact.
#include <array>
#include <cstddef>
#include <cstdint>

#include "dryrun/api/status.h"

using namespace pinscope::dryrun;

namespace {

// Callers save these modes and put them back.
struct BlasHandle {
  void* stream = nullptr;
  int math_mode = 0;
  int pointer_mode = 0;
};

// cublasLtMatmulHeuristicResult_t
struct HeuristicResult {
  std::array<std::uint64_t, 8> algorithm;
  std::size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

}  // namespace

extern "C" {

int cublasCreate_v2(BlasHandle** handle) { return answer<int>(handle, new BlasHandle); }

int cublasDestroy_v2(BlasHandle* handle) {
  delete handle;
  return 0;
}

int cublasSetStream_v2(BlasHandle* handle, void* stream) {
  return answer<int>(&handle->stream, stream);
}

int cublasGetStream_v2(BlasHandle* handle, void** stream) {
  return answer<int>(stream, handle->stream);
}

int cublasSetMathMode(BlasHandle* handle, int mode) {
  return answer<int>(&handle->math_mode, mode);
}

int cublasGetMathMode(BlasHandle* handle, int* mode) {
  return answer<int>(mode, handle->math_mode);
}

int cublasSetPointerMode_v2(BlasHandle* handle, int mode) {
  return answer<int>(&handle->pointer_mode, mode);
}

int cublasGetPointerMode_v2(BlasHandle* handle, int* mode) {
  return answer<int>(mode, handle->pointer_mode);
}

int cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*operation*/, void* /*a*/, void* /*b*/,
                                   void* /*c*/, void* /*d*/, void* /*preference*/, int wanted,
                                   HeuristicResult* results, int* found) {
  if (wanted > 0) *results = {.waves = 1};
  return answer<int>(found, wanted > 0 ? 1 : 0);
}

}  // extern "C"

PINSCOPE_NO_EFFECT(cublasSetWorkspace_v2)
PINSCOPE_NO_EFFECT(cublasSetSmCountTarget)

#define PINSCOPE_COMPUTES_IN_EACH_TYPE(routine) \
  PINSCOPE_COMPUTES(cublasS##routine)           \
  PINSCOPE_COMPUTES(cublasD##routine)           \
  PINSCOPE_COMPUTES(cublasC##routine)           \
  PINSCOPE_COMPUTES(cublasZ##routine)

PINSCOPE_COMPUTES_IN_EACH_TYPE(gemm_v2)
PINSCOPE_COMPUTES_IN_EACH_TYPE(gemmBatched)
PINSCOPE_COMPUTES_IN_EACH_TYPE(gemmStridedBatched)
PINSCOPE_COMPUTES_IN_EACH_TYPE(gemv_v2)
PINSCOPE_COMPUTES_IN_EACH_TYPE(trsm_v2)
PINSCOPE_COMPUTES_IN_EACH_TYPE(trsmBatched)
PINSCOPE_COMPUTES_IN_EACH_TYPE(getrfBatched)
PINSCOPE_COMPUTES(cublasHgemm)
PINSCOPE_COMPUTES(cublasSgemmEx)
PINSCOPE_COMPUTES(cublasGemmEx)
PINSCOPE_COMPUTES(cublasGemmBatchedEx)
PINSCOPE_COMPUTES(cublasGemmStridedBatchedEx)
// PyTorch has these leave their result on the device.
PINSCOPE_COMPUTES(cublasSdot_v2)
PINSCOPE_COMPUTES(cublasDdot_v2)
PINSCOPE_COMPUTES(cublasCdotc_v2)
PINSCOPE_COMPUTES(cublasCdotu_v2)
PINSCOPE_COMPUTES(cublasZdotc_v2)
PINSCOPE_COMPUTES(cublasZdotu_v2)
PINSCOPE_COMPUTES(cublasDotEx)

#define PINSCOPE_LT_DESCRIPTOR(kind)            \
  PINSCOPE_MAKES_HANDLE(cublasLt##kind##Create) \
  PINSCOPE_NO_EFFECT(cublasLt##kind##Destroy)   \
  PINSCOPE_NO_EFFECT(cublasLt##kind##SetAttribute)

PINSCOPE_MAKES_HANDLE(cublasLtCreate)
PINSCOPE_NO_EFFECT(cublasLtDestroy)
PINSCOPE_LT_DESCRIPTOR(MatmulDesc)
PINSCOPE_LT_DESCRIPTOR(MatmulPreference)
PINSCOPE_LT_DESCRIPTOR(MatrixLayout)
PINSCOPE_COMPUTES(cublasLtMatmul)
