// Capture and replay of CUDA graphs. A graph holds nothing: what costs memory is the private pool
// that PyTorch keeps for it.
#include <cuda_runtime_api.h>

#include <utility>

#include "dryrun/api/status.h"
#include "dryrun/model/address_space.h"
#include "dryrun/model/guarded.h"
#include "dryrun/model/notes.h"
#include "dryrun/model/streams.h"

using namespace pinscope::dryrun;

namespace {

thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

cudaGraph_t graph_of(Streams::CaptureId capture) { return reinterpret_cast<cudaGraph_t>(capture); }

cudaError_t capture_info(cudaStream_t stream, cudaStreamCaptureStatus* status,
                         unsigned long long* id = nullptr, cudaGraph_t* graph = nullptr,
                         const cudaGraphNode_t** dependencies = nullptr, size_t* count = nullptr) {
  const Guarded<Streams> streams;
  const auto* found = streams->find_stream(address_of(stream));
  if (found == nullptr) return fail(cudaErrorInvalidResourceHandle);
  answer(id, found->capture);
  answer(graph, graph_of(found->capture));
  answer(dependencies, nullptr);
  answer(count, 0);
  return answer(status,
                found->capture == 0 ? cudaStreamCaptureStatusNone : cudaStreamCaptureStatusActive);
}

cudaError_t instantiate(cudaGraphExec_t* executable) {
  note_allowance("The driver's own memory for CUDA graphs is not counted.");
  return answer(executable, new_handle());
}

}  // namespace

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return check(Guarded<Streams>()->begin_capture(address_of(stream)), cudaErrorIllegalState);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const auto capture = Guarded<Streams>()->end_capture(address_of(stream));
  return capture == 0 ? fail(cudaErrorIllegalState) : answer(graph, graph_of(capture));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return capture_info(stream, status);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edges, size_t* count) {
  answer(edges, nullptr);
  return capture_info(stream, status, id, graph, dependencies, count);
}

// The name and signature in CUDA 12.
extern "C" cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream,
                                                   cudaStreamCaptureStatus* status,
                                                   unsigned long long* id, cudaGraph_t* graph,
                                                   const cudaGraphNode_t** dependencies,
                                                   size_t* count) {
  return capture_info(stream, status, id, graph, dependencies, count);
}

// One node stands for all the captured work. PyTorch warns about a graph with none.
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  if (count == nullptr) return fail(cudaErrorInvalidValue);
  if (nodes != nullptr && *count == 0) return cudaSuccess;
  answer(nodes, reinterpret_cast<cudaGraphNode_t>(graph));
  return answer(count, 1);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t, unsigned long long) {
  return instantiate(executable);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t,
                                          unsigned long long) {
  return instantiate(executable);
}
