// The shapes and dtypes of a job's large tensors, each kept once, and what they say of a tensor.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/model/memory_model.h"

namespace pinscope::analyzer {

// As c10::ScalarType numbers them. The others have only their names.
enum class Dtype : std::uint8_t {
  float16 = 5,
  float32 = 6,
  float64 = 7,
  bfloat16 = 15,
  unknown = 255
};
std::string_view name_of(Dtype dtype);

struct Tensor {
  Dtype dtype = Dtype::unknown;
  std::vector<std::uint64_t> shape;
  TextId made_by = TextId::none;  // an operator
  auto operator<=>(const Tensor&) const = default;

  std::uint64_t elements() const;
};

// Whether it gives a number for each pair of rows of its two inputs.
bool is_a_product(std::string_view operator_name);

class TensorTable {
 public:
  // None once the table is full. `made_by` is the operator's name.
  TensorId intern(const Tensor& tensor, std::string_view made_by);
  const Tensor& operator[](TensorId id) const { return tensors_[index(id)]; }
  const std::vector<Tensor>& all() const { return tensors_; }

  // How many classes it has, if a loss was computed over a dimension of that many.
  std::optional<std::uint64_t> classes_of(TensorId id) const;
  // Whether it is square, and a product and then a softmax made tensors like it.
  bool is_like_attention_scores(TensorId id) const;

 private:
  std::vector<Tensor> tensors_ = std::vector<Tensor>(1);
  std::map<Tensor, TensorId> ids_;
  std::map<std::uint64_t, std::set<std::uint64_t>> logits_;     // their elements, by their classes
  std::set<TensorId> means_;                                    // of scores
  std::set<std::pair<std::uint64_t, std::uint64_t>> scores_;    // length, elements
  std::set<std::pair<std::uint64_t, std::uint64_t>> products_;  // likewise
};

}  // namespace pinscope::analyzer
