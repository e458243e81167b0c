#include "trainer/data/source.h"

#include <algorithm>

#include "trainer/base/text.h"

namespace pinscope::trainer {

std::vector<Vector> vectors_of(const std::vector<double>& numbers) {
  std::vector<Vector> vectors(numbers.size() / 3);
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    vectors[i] = {numbers[3 * i], numbers[3 * i + 1], numbers[3 * i + 2]};
  }
  return vectors;
}

Matrix matrix_of(const std::vector<double>& nine_numbers) {
  const std::vector<Vector> rows = vectors_of(nine_numbers);
  return {rows.at(0), rows.at(1), rows.at(2)};
}

std::vector<double> numbers_of(const std::vector<Vector>& vectors) {
  std::vector<double> numbers;
  for (const Vector& v : vectors) numbers.insert(numbers.end(), {v.x, v.y, v.z});
  return numbers;
}

const Field* find_field(const std::vector<Field>& fields, std::string_view name) {
  auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) {
    found = std::ranges::find(fields, lower_case(name), [](auto& f) { return lower_case(f.name); });
  }
  return found != fields.end() ? &*found : nullptr;
}

}  // namespace pinscope::trainer
