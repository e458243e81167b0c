// cuDNN's handles, batch normalisation, and the graph API behind convolution and attention. Every
// graph gets one engine, which needs no workspace.
#include <cstddef>
#include <cstdint>
#include <string>

#include "dryrun/api/refusal.h"
#include "dryrun/api/status.h"
#include "dryrun/model/notes.h"

using namespace pinscope::dryrun;

namespace {

constexpr int kNotSupported = 3000;

struct DnnHandle {
  void* stream = nullptr;
};

// From cudnnBackendAttributeName_t.
enum Attribute {
  kHeuristicResults = 202,
  kConfigEngine = 300,
  kConfigKnobChoices = 302,
  kConfigWorkspaceBytes = 303,
  kConfigSharedMemory = 304,
  kPlanWorkspaceBytes = 402,
  kGraphEngineCount = 802,
  kEngineIndex = 1301,
  kEngineKnobs = 1302,
  kEngineNumericalNotes = 1303,
  kEngineBehaviorNotes = 1305,
};

template <typename Value>
int answer_attribute(std::int64_t capacity, std::int64_t* count, void* elements, Value value) {
  if (capacity > 0) answer(static_cast<Value*>(elements), value);
  return answer<int>(count, 1);
}

int no_workspace(std::size_t* bytes) {
  note_workspace("cuDNN");
  return answer<int>(bytes, 0);
}

}  // namespace

extern "C" {

int cudnnCreate(DnnHandle** handle) { return answer<int>(handle, new DnnHandle); }

int cudnnDestroy(DnnHandle* handle) {
  delete handle;
  return 0;
}

int cudnnSetStream(DnnHandle* handle, void* stream) { return answer<int>(&handle->stream, stream); }

int cudnnGetStream(DnnHandle* handle, void** stream) { return answer<int>(stream, handle->stream); }

int cudnnBackendCreateDescriptor(int /*type*/, void** descriptor) {
  return answer<int>(descriptor, new_handle());
}

int cudnnBackendGetAttribute(void* /*descriptor*/, int attribute, int /*type*/,
                             std::int64_t capacity, std::int64_t* count, void* elements) {
  switch (attribute) {
    // The caller brings the descriptor to be filled in, and a descriptor holds nothing.
    case kHeuristicResults:
    case kConfigEngine:
      return answer<int>(count, 1);
    case kConfigKnobChoices:
    case kEngineKnobs:
    case kEngineNumericalNotes:
    case kEngineBehaviorNotes:
      return answer<int>(count, 0);
    case kGraphEngineCount:
      return answer_attribute<std::int64_t>(capacity, count, elements, 1);
    case kEngineIndex:
      return answer_attribute<std::int64_t>(capacity, count, elements, 0);
    case kConfigSharedMemory:
      return answer_attribute<std::int32_t>(capacity, count, elements, 0);
    case kConfigWorkspaceBytes:
    case kPlanWorkspaceBytes:
      answer(count, 1);
      return no_workspace(capacity > 0 ? static_cast<std::size_t*>(elements) : nullptr);
    default:
      return refuse(("cudnnBackendGetAttribute of attribute " + std::to_string(attribute)).c_str(),
                    kNotSupported);
  }
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void*, int, int, void*, void*, void*,
                                                             void*, void*, std::size_t* bytes) {
  return no_workspace(bytes);
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void*, int, int, void*, void*, void*, void*,
                                                      void*, void*, void*, std::size_t* bytes) {
  return no_workspace(bytes);
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void*, int, int, void*, void*,
                                                         std::size_t* bytes) {
  return no_workspace(bytes);
}

int cudnnGetCTCLossWorkspaceSize(void*, void*, void*, void*, void*, void*, int, void*,
                                 std::size_t* bytes) {
  return no_workspace(bytes);
}

int cudnnGetCTCLossWorkspaceSize_v8(void*, int, void*, void*, void*, std::size_t* bytes) {
  return no_workspace(bytes);
}

}  // extern "C"

PINSCOPE_NO_EFFECT(cudnnBackendSetAttribute)
PINSCOPE_NO_EFFECT(cudnnBackendFinalize)
PINSCOPE_NO_EFFECT(cudnnBackendDestroyDescriptor)
PINSCOPE_COMPUTES(cudnnBackendExecute)

PINSCOPE_COMPUTES(cudnnBatchNormalizationForwardTrainingEx)
PINSCOPE_COMPUTES(cudnnBatchNormalizationForwardInference)
PINSCOPE_COMPUTES(cudnnBatchNormalizationBackwardEx)

PINSCOPE_MAKES_HANDLE(cudnnCreateCTCLossDescriptor)
PINSCOPE_NO_EFFECT(cudnnSetCTCLossDescriptorEx)
PINSCOPE_NO_EFFECT(cudnnSetCTCLossDescriptor_v8)
PINSCOPE_NO_EFFECT(cudnnSetCTCLossDescriptor_v9)
PINSCOPE_NO_EFFECT(cudnnDestroyCTCLossDescriptor)
PINSCOPE_COMPUTES(cudnnCTCLoss)
PINSCOPE_COMPUTES(cudnnCTCLoss_v8)

// grid_sample and affine_grid.
PINSCOPE_MAKES_HANDLE(cudnnCreateSpatialTransformerDescriptor)
PINSCOPE_NO_EFFECT(cudnnSetSpatialTransformerNdDescriptor)
PINSCOPE_NO_EFFECT(cudnnDestroySpatialTransformerDescriptor)
PINSCOPE_COMPUTES(cudnnSpatialTfGridGeneratorForward)
PINSCOPE_COMPUTES(cudnnSpatialTfGridGeneratorBackward)
PINSCOPE_COMPUTES(cudnnSpatialTfSamplerForward)
PINSCOPE_COMPUTES(cudnnSpatialTfSamplerBackward)
