// cuDNN's recurrent networks. The weights' sizes are exact. What cuDNN keeps for backward is not
// documented, so it is estimated from what the cell's equations need.
#include <algorithm>
#include <array>
#include <cstddef>

#include "dryrun/api/status.h"
#include "dryrun/model/notes.h"

using namespace pinscope::dryrun;

namespace {

using Size = std::size_t;

enum Cell { kRelu, kTanh, kLstm, kGru };
constexpr int kTraining = 1;
constexpr int kBadParameter = 2000;
constexpr Size kDropoutStateBytes = Size{1} << 20;

// Only the shapes that this file gives out are ever read back.
struct TensorShape {
  int type = 0;
  std::array<int, 3> sizes = {};
};

struct Sequences {
  Size positions = 0;
};

struct Network {
  int cell = kRelu;
  int type = 0;
  Size directions = 1;
  Size input = 0;
  Size hidden = 0;
  Size output = 0;  // less than `hidden` with a projection
  Size layers = 0;

  // By cudnnDataType_t: float, double, and then the two kinds of half.
  Size element_bytes() const { return type == 0 ? 4 : type == 1 ? 8 : 2; }
  Size gates() const { return cell == kLstm ? 4 : cell == kGru ? 3 : 1; }
  Size parts() const { return layers * directions; }

  // A part has a matrix on the input for each gate, then one on the state, then any projection.
  Size matrices() const { return 2 * gates() + (output != hidden ? 1 : 0); }
  Size rows(Size matrix) const { return matrix < 2 * gates() ? hidden : output; }
  Size columns(Size part, Size matrix) const {
    if (matrix >= gates()) return matrix < 2 * gates() ? output : hidden;
    return part < directions ? input : directions * output;
  }

  // The matrices of all parts come first, and then the biases.
  Size elements_before(Size part, Size matrix) const {
    Size elements = 0;
    for (Size i = 0; i < part * matrices() + matrix; ++i)
      elements += rows(i % matrices()) * columns(i / matrices(), i % matrices());
    return elements;
  }
  Size elements_before_bias(Size part, Size bias) const {
    return elements_before(parts(), 0) + (part * 2 * gates() + bias) * hidden;
  }
};

}  // namespace

#define PINSCOPE_DESCRIPTOR(kind, Type)                                                  \
  int cudnnCreate##kind##Descriptor(Type** made) { return answer<int>(made, new Type); } \
  int cudnnDestroy##kind##Descriptor(Type* made) {                                       \
    delete made;                                                                         \
    return 0;                                                                            \
  }

extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses)
PINSCOPE_DESCRIPTOR(Tensor, TensorShape)
PINSCOPE_DESCRIPTOR(RNN, Network)
PINSCOPE_DESCRIPTOR(RNNData, Sequences)
// NOLINTEND(bugprone-macro-parentheses)

int cudnnGetTensorNdDescriptor(const TensorShape* shape, int wanted, int* type, int* dimensions,
                               int* sizes, int* strides) {
  const std::array steps = {shape->sizes[1] * shape->sizes[2], shape->sizes[2], 1};
  std::copy_n(shape->sizes.begin(), std::clamp(wanted, 0, 3), sizes);
  std::copy_n(steps.begin(), std::clamp(wanted, 0, 3), strides);
  answer(type, shape->type);
  return answer<int>(dimensions, 3);
}

int cudnnSetRNNDescriptor_v8(Network* network, int /*algorithm*/, int cell, int /*biases*/,
                             int is_bidirectional, int /*input_mode*/, int type, int /*precision*/,
                             int /*math*/, unsigned input, unsigned hidden, unsigned projected,
                             unsigned layers) {
  return answer<int>(network, Network{cell, type, is_bidirectional != 0 ? 2U : 1U, input, hidden,
                                      projected != 0 ? projected : hidden, layers});
}

int cudnnSetRNNDataDescriptor(Sequences* sequences, int /*type*/, int /*layout*/, unsigned longest,
                              unsigned batch) {
  return answer<int>(sequences, Sequences{Size{longest} * batch});
}

int cudnnGetRNNWeightSpaceSize(void* /*handle*/, const Network* network, Size* bytes) {
  return answer<int>(bytes,
                     network->elements_before_bias(network->parts(), 0) * network->element_bytes());
}

int cudnnGetRNNWeightParams(void* /*handle*/, const Network* network, unsigned part, Size /*bytes*/,
                            char* weights, unsigned matrix, TensorShape* matrix_shape,
                            void** matrix_start, TensorShape* bias_shape, void** bias_start) {
  if (part >= network->parts() || matrix >= network->matrices()) return kBadParameter;
  const Size element = network->element_bytes();
  const auto rows = static_cast<int>(network->rows(matrix));
  const auto columns = static_cast<int>(network->columns(part, matrix));
  const bool has_bias = matrix < 2 * network->gates();
  answer(matrix_shape, TensorShape{network->type, {1, rows, columns}});
  answer(matrix_start, weights + network->elements_before(part, matrix) * element);
  answer(bias_shape, TensorShape{network->type, {1, has_bias ? rows : 0, 1}});
  return answer<int>(
      bias_start,
      has_bias ? weights + network->elements_before_bias(part, matrix) * element : nullptr);
}

// At each position: a part's gates, its output, and the cell state or its like.
int cudnnGetRNNTempSpaceSizes(void* /*handle*/, const Network* network, int mode,
                              const Sequences* sequences, Size* workspace, Size* reserve) {
  const Size vector = sequences->positions * network->hidden * network->element_bytes();
  const Size kept_vectors = network->gates() + (network->gates() > 1 ? 2 : 1);
  const Size scratch = network->directions * network->gates() * vector;
  const Size kept = mode == kTraining ? network->parts() * kept_vectors * vector : 0;
  note_estimated_buffer("cuDNN's RNN buffers", scratch + kept);
  answer(workspace, scratch);
  return answer<int>(reserve, kept);
}

int cudnnDropoutGetStatesSize(void* /*handle*/, Size* bytes) {
  return answer<int>(bytes, kDropoutStateBytes);
}

}  // extern "C"

PINSCOPE_NO_EFFECT(cudnnSetTensorNdDescriptor)
PINSCOPE_MAKES_HANDLE(cudnnCreateDropoutDescriptor)
PINSCOPE_NO_EFFECT(cudnnSetDropoutDescriptor)
PINSCOPE_NO_EFFECT(cudnnRestoreDropoutDescriptor)
PINSCOPE_NO_EFFECT(cudnnDestroyDropoutDescriptor)
PINSCOPE_COMPUTES(cudnnRNNForward)
PINSCOPE_COMPUTES(cudnnRNNBackwardData_v8)
PINSCOPE_COMPUTES(cudnnRNNBackwardWeights_v8)
