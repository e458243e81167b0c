// Where structures come from: a file of either kind, or the generator.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "trainer/data/structure.h"

namespace pinscope::trainer {

// A named value of a structure or of each of its atoms, any of which may be a label.
struct Field {
  std::string name;
  std::vector<double> numbers;
  std::string fault;  // if it is not numbers: the place and the cause, for whoever needs it to be
};

// What a source needs to read a structure again.
struct Place {
  std::int64_t key = 0;
  std::int64_t bytes = 0;
  std::int64_t line = 0;
};

struct Record {
  Structure structure;  // without labels
  std::vector<Field> fields;
};

// One process uses it. Its calls throw InputError.
class Source {
 public:
  virtual ~Source() = default;

  virtual void for_each_place(const std::function<void(Place)>& visit) = 0;
  virtual Record read(Place place) = 0;
  // For a message, such as "water.xyz:12".
  virtual std::string name_of(Place place) const = 0;
};

// `name` is the file as the user knows it, of which `path` may be a copy.
std::unique_ptr<Source> open_xyz(const std::string& path, const std::string& name);
std::unique_ptr<Source> open_ase_database(const std::string& path, const std::string& name);
std::unique_ptr<Source> open_water_boxes(std::int64_t boxes, std::int64_t molecules);

std::vector<Vector> vectors_of(const std::vector<double>& numbers);
Matrix matrix_of(const std::vector<double>& nine_numbers);
std::vector<double> numbers_of(const std::vector<Vector>& vectors);

// The field of that very name, or else of that name in another case.
const Field* find_field(const std::vector<Field>& fields, std::string_view name);

}  // namespace pinscope::trainer
