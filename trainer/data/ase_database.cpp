// ASE's SQLite files. A label is a calculator's column, a key-value pair, or an entry of `data`,
// where SchNetPack keeps them.

#include <sqlite3.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "trainer/base/error.h"
#include "trainer/base/text.h"
#include "trainer/data/elements.h"
#include "trainer/data/source.h"

namespace pinscope::trainer {
namespace {

constexpr const char* kRowQuery =
    "SELECT numbers, positions, cell, pbc, energy, free_energy, forces, stress, key_value_pairs, "
    "data FROM systems WHERE id = ?";
enum RowColumn {
  kRowNumbers,
  kRowPositions,
  kRowCell,
  kRowPbc,
  kRowEnergy,
  kRowFreeEnergy,
  kRowForces,
  kRowStress,
  kRowPairs,
  kRowData
};

template <class Stored>
std::vector<double> unpacked(std::string_view bytes) {
  std::vector<Stored> stored(bytes.size() / sizeof(Stored));
  bytes.copy(reinterpret_cast<char*>(stored.data()), stored.size() * sizeof(Stored));
  return {stored.begin(), stored.end()};
}

bool are_finite(const std::vector<double>& numbers) {
  return std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); });
}

// Python writes NaN and Infinity, which JSON lacks.
nlohmann::json parse_python_json(std::string_view text) {
  nlohmann::json value = nlohmann::json::parse(text, nullptr, false);
  if (!value.is_discarded()) return value;
  std::string plain(text);
  for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
    for (std::size_t at = 0; (at = plain.find(word, at)) != std::string::npos;) {
      plain.replace(at, word.size(), "null");
    }
  }
  return nlohmann::json::parse(plain, nullptr, false);
}

// `array` is [shape, type, offset into the blob].
bool add_stored_array(const nlohmann::json& array, std::string_view blob, std::vector<double>& to) {
  if (!array[0].is_array() || !array[1].is_string()) return false;
  const std::string type = array[1];
  double bytes = type.ends_with("64") ? 8 : 4;
  for (const nlohmann::json& size : array[0]) bytes *= size.is_number() ? size.get<double>() : -1;
  const double offset = array[2];
  if (bytes < 0 || offset < 0 || offset + bytes > static_cast<double>(blob.size())) return false;
  blob = blob.substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(bytes));
  if (type == "float64") to = unpacked<double>(blob);
  if (type == "float32") to = unpacked<float>(blob);
  if (type == "int64") to = unpacked<std::int64_t>(blob);
  if (type == "int32") to = unpacked<std::int32_t>(blob);
  return !to.empty();
}

bool add_numbers(const nlohmann::json& value, std::string_view blob, std::vector<double>& to,
                 int depth = 0) {
  if (value.is_number()) {
    to.push_back(value);
    return true;
  }
  if (depth > 8) return false;
  if (value.is_array()) {
    return std::ranges::all_of(value,
                               [&](auto& item) { return add_numbers(item, blob, to, depth + 1); });
  }
  const auto array = value.find("__ndarray__");
  if (array == value.end() || !array->is_array() || array->size() != 3) return false;
  return array->back().is_number() ? add_stored_array(*array, blob, to)
                                   : add_numbers(array->back(), blob, to, depth + 1);
}

class AseDatabase : public Source {
 public:
  AseDatabase(const std::string& path, std::string name) : name_(std::move(name)) {
    sqlite3* database = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READONLY, nullptr);
    database_.reset(database);
    check(status);
    sqlite3_busy_timeout(database, 10'000);
    row_ = prepare(kRowQuery);
  }

  void for_each_place(const std::function<void(Place)>& visit) override {
    const Statement ids = prepare("SELECT id FROM systems ORDER BY id");
    while (check(sqlite3_step(ids.get())) == SQLITE_ROW) {
      visit({.key = sqlite3_column_int64(ids.get(), 0)});
    }
  }

  Record read(Place place) override {
    // An open row would lock writers out.
    const Statement row(row_.get(), sqlite3_reset);
    sqlite3_bind_int64(row.get(), 1, place.key);
    const std::string where = name_of(place);
    if (check(sqlite3_step(row.get())) != SQLITE_ROW) throw InputError("{}: it is gone", where);

    Record record = {structure_of_row(where)};
    const auto add = [&](std::string name, std::vector<double> numbers, bool is_read = true) {
      const bool is_sound = is_read && are_finite(numbers);
      std::string fault = is_sound ? "" : fmt::format("{}: {} is not a number", where, name);
      record.fields.push_back({std::move(name), std::move(numbers), std::move(fault)});
    };
    for (const RowColumn column : {kRowEnergy, kRowFreeEnergy, kRowForces, kRowStress}) {
      if (sqlite3_column_type(row.get(), column) == SQLITE_NULL) continue;
      add(sqlite3_column_name(row.get(), column),
          column < kRowForces ? std::vector{sqlite3_column_double(row.get(), column)}
                              : unpacked<double>(bytes_of(column)));
    }
    for (const RowColumn column : {kRowPairs, kRowData}) {
      const std::string_view blob = bytes_of(column);
      std::uint64_t json_begin = 0;
      // A binary `data` has the offset of its JSON, its arrays, and that JSON.
      if (sqlite3_column_type(row.get(), column) == SQLITE_BLOB && blob.size() >= 8) {
        std::memcpy(&json_begin, blob.data(), 8);
      }
      if (blob.empty()) continue;
      const nlohmann::json entries =
          parse_python_json(blob.substr(std::min(json_begin, blob.size())));
      if (entries.is_null()) continue;
      if (!entries.is_object()) {
        throw InputError("{}: its {} is damaged", where, sqlite3_column_name(row.get(), column));
      }
      for (const auto& [name, value] : entries.items()) {
        std::vector<double> numbers;
        const bool is_read = add_numbers(value, blob, numbers);
        add(name, std::move(numbers), is_read);
      }
    }
    return record;
  }

  std::string name_of(Place place) const override {
    return fmt::format("{}: row {}", name_, place.key);
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  int check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    throw InputError("cannot read {} as an ASE database: {}", name_,
                     sqlite3_errmsg(database_.get()));
  }

  Statement prepare(const char* query) const {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(database_.get(), query, -1, &statement, nullptr));
    return {statement, sqlite3_finalize};
  }

  std::string_view bytes_of(RowColumn column) const {
    const void* bytes = sqlite3_column_blob(row_.get(), column);
    return {static_cast<const char*>(bytes),
            static_cast<std::size_t>(sqlite3_column_bytes(row_.get(), column))};
  }

  Structure structure_of_row(const std::string& where) const {
    Structure structure;
    for (const double number : unpacked<std::int32_t>(bytes_of(kRowNumbers))) {
      if (number < 0 || number > kLastElement) {
        throw InputError("{}: {} is not an atomic number", where, number);
      }
      structure.numbers.push_back(static_cast<std::uint8_t>(number));
    }
    if (structure.numbers.empty()) throw InputError("{}: it has no atoms", where);
    const std::vector<double> positions = unpacked<double>(bytes_of(kRowPositions));
    const std::vector<double> cell = unpacked<double>(bytes_of(kRowCell));
    if (positions.size() != 3 * structure.numbers.size() || !are_finite(positions)) {
      throw InputError("{}: its positions are not three numbers for each atom", where);
    }
    if ((!cell.empty() && cell.size() != 9) || !are_finite(cell)) {
      throw InputError("{}: its cell is not nine numbers", where);
    }
    structure.positions = vectors_of(positions);
    if (!cell.empty()) structure.cell = matrix_of(cell);
    const int pbc = sqlite3_column_int(row_.get(), kRowPbc);
    structure.periodic = {(pbc & 1) != 0, (pbc & 2) != 0, (pbc & 4) != 0};
    return structure;
  }

  std::string name_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  Statement row_{nullptr, sqlite3_finalize};
};

}  // namespace

std::unique_ptr<Source> open_ase_database(const std::string& path, const std::string& name) {
  return std::make_unique<AseDatabase>(path, name);
}

}  // namespace pinscope::trainer
