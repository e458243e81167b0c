#include "trainer/data/labels.h"

#include "trainer/base/error.h"
#include "trainer/base/text.h"

namespace pinscope::trainer {
namespace {

const Field* label_field(const Record& record, const std::string& key,
                         std::vector<std::string_view> usual_names) {
  if (is_left_out(key)) return nullptr;
  if (!key.empty()) usual_names = {key};
  for (const std::string_view name : usual_names) {
    if (const Field* field = find_field(record.fields, name)) {
      if (!field->fault.empty()) throw InputError("{}", field->fault);
      return field;
    }
  }
  return nullptr;
}

const std::vector<double>& sized(const Field& field, std::size_t size, const std::string& where) {
  if (field.numbers.size() == size) return field.numbers;
  throw InputError("{}: {} has {} numbers, not {}", where, field.name, field.numbers.size(), size);
}

// Six numbers are in Voigt's order: xx, yy, zz, yz, xz, xy.
Matrix tensor_of(const Field& field, const std::string& where) {
  const std::vector<double>& v = field.numbers;
  if (v.size() == 6) return {{{v[0], v[5], v[4]}, {v[5], v[1], v[3]}, {v[4], v[3], v[2]}}};
  return matrix_of(sized(field, 9, where));
}

}  // namespace

bool is_left_out(const std::string& key) { return lower_case(key) == "none"; }

Structure labelled(Record record, const LabelKeys& keys, const std::string& where) {
  Structure& structure = record.structure;
  if (const Field* energy = label_field(record, keys.energy, {"energy"})) {
    structure.energy = sized(*energy, 1, where).front();
  }
  if (const Field* forces = label_field(record, keys.forces, {"forces", "force"})) {
    structure.forces = vectors_of(sized(*forces, 3 * structure.atoms(), where));
  }

  // A molecule has no stress, though a file that mixes it with crystals often gives it zeros.
  if (!structure.can_have_stress() || (is_left_out(keys.stress) && keys.virial.empty()))
    return std::move(structure);
  // Naming one of the two rules out the other's usual name.
  const auto is_named = [](const std::string& key) { return !key.empty() && !is_left_out(key); };
  const std::string stress_key =
      keys.stress.empty() && is_named(keys.virial) ? "none" : keys.stress;
  const std::string virial_key =
      keys.virial.empty() && is_named(keys.stress) ? "none" : keys.virial;
  if (const Field* stress = label_field(record, stress_key, {"stress"})) {
    structure.stress = tensor_of(*stress, where);
  } else if (const Field* virial = label_field(record, virial_key, {"virial", "virials"})) {
    structure.stress = tensor_of(*virial, where);
    for (Vector& row : *structure.stress) row = -1 / structure.volume() * row;
  }
  return std::move(structure);
}

}  // namespace pinscope::trainer
