#include "trainer/data/xyz_frame.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "trainer/base/error.h"
#include "trainer/base/text.h"
#include "trainer/data/elements.h"

namespace pinscope::trainer {
namespace {

constexpr std::string_view kInList = " \t,[]";

struct Line {
  const std::string& file;
  std::int64_t number;

  std::string about(std::string_view cause) const {
    return fmt::format("{}:{}: {}", file, number, cause);
  }
  InputError error(std::string_view cause) const { return InputError("{}", about(cause)); }
};

struct Pair {
  std::string_view key, value;
};

struct Column {
  std::string_view name;
  std::int64_t width;
};

// Takes a word, or what is in quotes or brackets, off the front.
std::string_view take_item(std::string_view& rest, std::string_view ends, const Line& line) {
  const std::size_t kind = std::string_view("\"'{[").find(rest.empty() ? ' ' : rest[0]);
  if (kind != std::string_view::npos) {
    int depth = 1;
    for (std::size_t at = 1; at < rest.size(); at += rest[at] == '\\' ? 2 : 1) {
      depth += rest[at] == "\"'}]"[kind] ? -1 : rest[at] == rest[0] ? 1 : 0;
      if (depth == 0) return std::exchange(rest, rest.substr(at + 1)).substr(1, at - 1);
    }
    // Free text may have a stray quote; a value that lacks its end would swallow the next keys.
    if (ends == kBlanks) throw line.error(fmt::format("{} is never closed", in_quotes(rest)));
  }
  const std::size_t end = std::min(rest.find_first_of(ends), rest.size());
  return std::exchange(rest, rest.substr(end)).substr(0, end);
}

std::vector<Pair> pairs_of(std::string_view rest, const Line& line) {
  std::vector<Pair> pairs;
  while (!(rest = trimmed(rest)).empty()) {
    const std::string_view key = take_item(rest, " \t=", line);
    rest = trimmed(rest);
    if (!rest.starts_with('=')) continue;
    const std::string_view after = trimmed(rest.substr(1));
    // In "a= b=1", a has no value.
    const std::string_view next = after.substr(0, after.find_first_of(" \t\"'{["));
    const bool is_key = next.find('=') != std::string_view::npos ||
                        trimmed(after.substr(next.size())).starts_with('=');
    const bool is_empty = after.size() + 1 < rest.size() && is_key;
    rest = after;
    pairs.push_back({key, is_empty ? "" : take_item(rest, kBlanks, line)});
  }
  return pairs;
}

std::optional<std::string_view> value_of(const std::vector<Pair>& pairs, std::string_view key) {
  const auto pair = std::ranges::find(pairs, key, [](const Pair& p) { return lower_case(p.key); });
  return pair != pairs.end() ? std::optional(pair->value) : std::nullopt;
}

void add_number(Field& field, std::string_view word, const Line& line) {
  if (!field.fault.empty()) return;
  const std::optional<double> number = to_number(word);
  if (number && std::isfinite(*number)) {
    field.numbers.push_back(*number);
  } else {
    field.fault = line.about(fmt::format("{} in {} is not a number", in_quotes(word), field.name));
  }
}

Field field_of(const Pair& pair, const Line& line) {
  Field field = {std::string(pair.key)};
  // ASE marks a nested list in this way.
  const std::string_view list = pair.value.substr(pair.value.starts_with("_JSON") ? 5 : 0);
  for (const std::string_view word : split(list, kInList)) add_number(field, word, line);
  return field;
}

std::vector<Column> columns_of(std::string_view properties, const Line& line) {
  const std::vector<std::string_view> parts = split(properties, ":");
  std::vector<Column> columns;
  for (std::size_t at = 0; at < parts.size(); at += 3) {
    const std::int64_t width = at + 2 < parts.size() ? to_integer(parts[at + 2]).value_or(0) : 0;
    if (width < 1 || width > 1'000'000) {
      throw line.error(
          fmt::format("Properties takes name:type:columns for each, not {}",
                      in_quotes(properties.substr(parts[at].data() - properties.data()))));
    }
    columns.push_back({parts[at], width});
  }
  return columns;
}

std::size_t column_named(const std::vector<Column>& columns,
                         std::initializer_list<std::string_view> names, std::int64_t width,
                         const Line& line) {
  for (const std::string_view name : names) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (lower_case(columns[i].name) == name && columns[i].width == width) return i;
    }
  }
  throw line.error(fmt::format("Properties has no {} of {} column{}", *names.begin(), width,
                               width == 1 ? "" : "s"));
}

void read_cell(const std::vector<Pair>& pairs, const Line& line, Structure& structure) {
  if (const auto lattice = value_of(pairs, "lattice")) {
    const Field cell = field_of({"Lattice", *lattice}, line);
    if (!cell.fault.empty()) throw InputError("{}", cell.fault);
    if (cell.numbers.size() != 9) {
      throw line.error(fmt::format("Lattice has {} numbers, not 9", cell.numbers.size()));
    }
    structure.cell = matrix_of(cell.numbers);
    for (int i = 0; i < 3; ++i) structure.periodic[i] = length(structure.cell[i]) != 0;
  }
  if (const auto pbc = value_of(pairs, "pbc")) {
    const std::vector<std::string_view> words = split(*pbc, kInList);
    for (std::size_t i = 0; i < 3; ++i) {
      const bool is_complete = words.size() == 1 || words.size() == 3;
      const auto truth = is_complete ? to_truth(words[i % words.size()]) : std::nullopt;
      if (!truth)
        throw line.error(fmt::format("pbc takes three of T or F, not {}", in_quotes(*pbc)));
      structure.periodic[i] = *truth;
    }
  }
}

std::string_view take_line(std::string_view& rest) {
  const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
  const std::size_t next = end + (rest.substr(end).starts_with("\r\n") ? 2 : 1);
  return std::exchange(rest, rest.substr(std::min(next, rest.size()))).substr(0, end);
}

std::string spaced(const std::vector<Vector>& vectors) {
  return fmt::format("{}", fmt::join(numbers_of(vectors), " "));
}

}  // namespace

Record parse_xyz_frame(std::string_view text, const std::string& file, std::int64_t first_line) {
  Line line = {file, first_line};
  const std::vector<Pair> pairs = pairs_of(take_line(text), line);
  const std::optional<std::string_view> properties = value_of(pairs, "properties");
  const std::vector<Column> columns = columns_of(properties.value_or("species:S:1:pos:R:3"), line);
  const std::size_t species =
      column_named(columns, {"species", "z", "symbols", "numbers"}, 1, line);
  const std::size_t positions = column_named(columns, {"pos", "positions"}, 3, line);

  Record record;
  read_cell(pairs, line, record.structure);
  std::int64_t width = 0;
  for (const Column& column : columns) {
    record.fields.push_back({std::string(column.name)});
    width += column.width;
  }
  for (const Pair& pair : pairs) record.fields.push_back(field_of(pair, line));

  while (!text.empty()) {
    ++line.number;
    const std::vector<std::string_view> words = split(take_line(text));
    if (std::ssize(words) < width || (properties && std::ssize(words) > width)) {
      throw line.error(
          fmt::format("expected an atom's {} columns, but found {}", width, words.size()));
    }
    auto word = words.begin();
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (column == species) {
        const std::optional<std::uint8_t> number = atomic_number(*word);
        if (!number) throw line.error(in_quotes(*word) + " is not an element");
        record.structure.numbers.push_back(*number);
      }
      for (std::int64_t n = 0; n < columns[column].width; ++n) {
        add_number(record.fields[column], *word++, line);
      }
    }
  }
  const Field& where = record.fields[positions];
  if (!where.fault.empty()) throw InputError("{}", where.fault);
  record.structure.positions = vectors_of(where.numbers);
  return record;
}

std::string format_xyz_frame(const Structure& structure) {
  const auto& [numbers, positions, cell, periodic, energy, forces, stress] = structure;
  std::string text = fmt::format("{}\n", numbers.size());
  if (std::ranges::any_of(cell, [](Vector v) { return length(v) != 0; })) {
    text += fmt::format("Lattice=\"{}\" ", spaced({cell.begin(), cell.end()}));
  }
  text += fmt::format("Properties=species:S:1:pos:R:3{} ", forces.empty() ? "" : ":forces:R:3");
  if (energy) text += fmt::format("energy={} ", *energy);
  if (stress) text += fmt::format("stress=\"{}\" ", spaced({stress->begin(), stress->end()}));
  const auto letter = [&](int axis) { return structure.periodic[axis] ? 'T' : 'F'; };
  text += fmt::format("pbc=\"{} {} {}\"\n", letter(0), letter(1), letter(2));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    text +=
        fmt::format("{} {}\n", symbol_of(numbers[i]),
                    forces.empty() ? spaced({positions[i]}) : spaced({positions[i], forces[i]}));
  }
  return text;
}

}  // namespace pinscope::trainer
