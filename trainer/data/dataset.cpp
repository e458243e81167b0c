#include "trainer/data/dataset.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "trainer/base/error.h"
#include "trainer/base/files.h"
#include "trainer/base/text.h"
#include "trainer/data/labels.h"
#include "trainer/data/staging.h"

namespace pinscope::trainer {
namespace {

Summary summary_of(const Structure& structure, Place place) {
  Summary summary = {
      place,
      structure.atoms(),
      {structure.energy ? 1 : 0, std::ssize(structure.forces), structure.stress ? 1 : 0},
      structure.energy.value_or(0)};
  auto& elements = summary.elements;
  for (std::int64_t atom = 0; atom < structure.atoms(); ++atom) {
    auto element = std::ranges::find(elements, structure.numbers[atom], &Summary::Element::number);
    if (element == elements.end())
      element = elements.insert(element, {structure.numbers[atom], 0, 0});
    ++element->atoms;
    if (!structure.forces.empty()) {
      element->squared_forces += dot(structure.forces[atom], structure.forces[atom]);
    }
  }
  return summary;
}

template <class Work>
auto naming_the_place(const Source& source, Place place, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("{}: {}", source.name_of(place), error.what());
  }
}

}  // namespace

Structure Dataset::Reader::structure(std::int64_t index) {
  const Place place = dataset_[index].place;
  return labelled(source_->read(place), dataset_.config_.keys, source_->name_of(place));
}

Graph Dataset::Reader::graph(std::int64_t index, const Structure& structure, double cutoff) const {
  return naming_the_place(*source_, dataset_[index].place,
                          [&] { return radius_graph(structure, cutoff); });
}

Dataset::Dataset(DataConfig config)
    : config_(std::move(config)),
      name_(config_.path.empty() ? "generated water" : config_.path),
      path_(config_.path) {
  std::error_code ignored;
  if (is_fifo(std::filesystem::status(path_, ignored))) {
    throw InputError("{} is a pipe, but the data is read many times; save it to a file", name_);
  }
  if (!path_.empty() && !config_.workdir.empty()) path_ = staged_copy(path_, config_.workdir);
  const std::unique_ptr<Source> source = open();
  std::set<std::uint8_t> elements;
  source->for_each_place([&](Place place) {
    Record record = source->read(place);
    for (const Field& field : record.fields) {
      if (summaries_.empty() && field.fault.empty()) numeric_keys_.push_back(field.name);
    }
    const Structure structure = labelled(std::move(record), config_.keys, source->name_of(place));
    naming_the_place(*source, place, [&] { check_cell(structure); });
    const Summary& summary = summaries_.emplace_back(summary_of(structure, place));
    atoms_ += summary.atoms;
    labels_ += summary.labels;
    for (const Summary::Element& element : summary.elements) elements.insert(element.number);
  });
  if (summaries_.empty()) throw InputError("{} has no structures", name_);
  elements_.assign(elements.begin(), elements.end());
}

void Dataset::require_labels() const {
  const auto require = [&](std::int64_t count, const std::string& key, std::string_view setting) {
    if (count != 0 || key.empty() || is_left_out(key)) return;
    if (const auto near = nearest(key, numeric_keys_); near && *near != key) {
      throw InputError("{} has no {}; did you mean {}={}?", name_, in_quotes(key), setting, *near);
    }
    throw InputError("{} has no {}; set {} to none or to one of its keys: {}", name_,
                     in_quotes(key), setting, fmt::format("{}", fmt::join(numeric_keys_, ", ")));
  };
  const LabelKeys& keys = config_.keys;
  require(labels_.energies, keys.energy.empty() ? "energy" : keys.energy, "data.energy_key");
  require(labels_.atoms_with_forces, keys.forces, "data.forces_key");
  require(labels_.stresses, keys.stress, "data.stress_key");
  require(labels_.stresses, keys.virial, "data.virial_key");
}

std::vector<std::string> Dataset::ignored_labels() const {
  std::vector<std::string> sentences;
  const auto look_for = [&](std::int64_t count, const std::string& key, std::string_view part,
                            std::string_view setting) {
    const auto likely = std::ranges::find_if(numeric_keys_, [&](const std::string& name) {
      return lower_case(name).find(part) != std::string::npos && lower_case(name) != part;
    });
    if (count == 0 && key.empty() && likely != numeric_keys_.end())
      sentences.push_back(fmt::format("{0} has {1}, which is ignored; to train on it, set {2}={1}",
                                      name_, *likely, setting));
  };
  const LabelKeys& keys = config_.keys;
  look_for(labels_.atoms_with_forces, keys.forces, "force", "data.forces_key");
  look_for(labels_.stresses, keys.stress + keys.virial, "stress", "data.stress_key");
  look_for(labels_.stresses, keys.stress + keys.virial, "virial", "data.virial_key");
  return sentences;
}

std::unique_ptr<Source> Dataset::open() const {
  if (path_.empty()) return open_water_boxes(config_.water_boxes, config_.water_molecules);
  std::string start(16, '\0');
  std::ignore = pread(open_to_read(path_).get(), start.data(), start.size(), 0);
  if (start.starts_with("SQLite format 3")) return open_ase_database(path_, name_);
  for (const std::string_view magic :
       {"\x1f\x8b", "BZh", "PK\x03\x04", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd"}) {
    if (start.starts_with(magic)) throw InputError("{} is compressed; unpack it first", name_);
  }
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw InputError("{} is in UTF-16; save it as UTF-8", name_);
  }
  return open_xyz(path_, name_);
}

}  // namespace pinscope::trainer
