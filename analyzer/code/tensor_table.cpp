#include "analyzer/code/tensor_table.h"

#include <algorithm>
#include <numeric>

namespace pinscope::analyzer {
namespace {

// Fewer could as well be the width of a layer, and take little memory.
constexpr std::uint64_t kFewestClasses = 2048;

bool is_square(const std::vector<std::uint64_t>& shape) {
  return shape.size() >= 3 && shape.back() == shape.end()[-2];
}

}  // namespace

bool is_a_product(std::string_view operator_name) {
  constexpr std::array<std::string_view, 6> kProducts = {
      "aten::matmul", "aten::mm", "aten::bmm", "aten::baddbmm", "aten::einsum", "aten::cdist"};
  return std::ranges::count(kProducts, operator_name) != 0;
}

std::string_view name_of(Dtype dtype) {
  constexpr auto kNames = std::to_array<std::string_view>({"uint8",           "int8",
                                                           "int16",           "int32",
                                                           "int64",           "float16",
                                                           "float32",         "float64",
                                                           "complex32",       "complex64",
                                                           "complex128",      "bool",
                                                           "qint8",           "quint8",
                                                           "qint32",          "bfloat16",
                                                           "quint4x2",        "quint2x4",
                                                           "bits1x8",         "bits2x4",
                                                           "bits4x2",         "bits8",
                                                           "bits16",          "float8_e5m2",
                                                           "float8_e4m3fn",   "float8_e5m2fnuz",
                                                           "float8_e4m3fnuz", "uint16",
                                                           "uint32",          "uint64"});
  return index(dtype) < kNames.size() ? kNames[index(dtype)] : "";
}

std::uint64_t Tensor::elements() const {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies{});
}

TensorId TensorTable::intern(const Tensor& tensor, std::string_view made_by) {
  constexpr std::size_t kMostTensors = 1 << 19;
  if (const auto known = ids_.find(tensor); known != ids_.end()) return known->second;
  if (tensors_.size() == kMostTensors) return TensorId::none;
  const std::vector<std::uint64_t>& shape = tensors_.emplace_back(tensor).shape;
  if (shape.size() >= 2 && made_by == "aten::cross_entropy_loss")
    logits_[shape[1]].insert(tensor.elements());
  if (shape.size() >= 2 && made_by == "aten::log_softmax")
    logits_[shape.back()].insert(tensor.elements());
  // A fused kernel makes a square mask too, but only the math kernel makes one of three dimensions.
  const bool is_unfused = made_by == "aten::scaled_dot_product_attention" && shape.size() == 3;
  if (is_square(shape)) {
    const std::pair size = {shape.back(), tensor.elements()};
    if (is_a_product(made_by)) products_.insert(size);
    // A softmax over the classes of a square image follows no product of that size.
    if (is_unfused || (made_by == "aten::softmax" && products_.contains(size)))
      scores_.insert(size);
  }
  // nn.MultiheadAttention returns their mean over the heads.
  if (is_square(shape) && made_by == "aten::mean") {
    const auto heads = scores_.lower_bound({shape.back(), tensor.elements()});
    if (heads != scores_.end() && heads->first == shape.back())
      means_.insert(static_cast<TensorId>(tensors_.size() - 1));
  }
  return ids_[tensor] = static_cast<TensorId>(tensors_.size() - 1);
}

std::optional<std::uint64_t> TensorTable::classes_of(TensorId id) const {
  const std::vector<std::uint64_t>& shape = (*this)[id].shape;
  if (shape.size() < 2) return std::nullopt;
  if (shape.back() >= kFewestClasses && logits_.contains(shape.back())) return shape.back();
  // Classes seldom come second, so that is believed only of a tensor as large as the loss's own.
  const auto second = logits_.find(shape[1]);
  if (shape[1] >= kFewestClasses && second != logits_.end() &&
      second->second.contains((*this)[id].elements()))
    return shape[1];
  return std::nullopt;
}

bool TensorTable::is_like_attention_scores(TensorId id) const {
  const Tensor& tensor = (*this)[id];
  return means_.contains(id) ||
         (is_square(tensor.shape) && scores_.contains({tensor.shape.back(), tensor.elements()}));
}

}  // namespace pinscope::analyzer
