#include "trainer/train/checkpoint.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "trainer/base/error.h"
#include "trainer/base/files.h"
#include "trainer/data/elements.h"

namespace pinscope::trainer {
namespace {

constexpr int kCheckpointFormat = 1;
// The format's metadata holds only text, so this entry of it is JSON inside JSON.
constexpr const char* kStateEntry = "pinscope-train";

std::optional<StoredArray> array_in(const nlohmann::json& entry, std::string_view data) {
  StoredArray array = {entry.at("dtype") == "F64", entry.at("shape")};
  double bytes = array.is_double ? 8 : 4;
  for (const std::int64_t size : array.sizes) bytes *= static_cast<double>(size);
  const std::size_t begin = entry.at("data_offsets").at(0);
  const std::size_t end = entry.at("data_offsets").at(1);
  if (begin > end || end > data.size() || static_cast<double>(end - begin) != bytes)
    return std::nullopt;
  array.bytes = data.substr(begin, end - begin);
  return array;
}

}  // namespace

Checkpoint read_checkpoint(const std::string& path) {
  const std::string file = read_whole(path);
  const auto refusal = [&] {
    return InputError("{} is not a whole checkpoint of pinscope-train", path);
  };
  std::uint64_t header_bytes = 0;
  if (file.size() < sizeof header_bytes) throw refusal();
  std::memcpy(&header_bytes, file.data(), sizeof header_bytes);
  const std::string_view rest = std::string_view(file).substr(sizeof header_bytes);
  if (header_bytes > rest.size()) throw refusal();
  try {
    const auto header = nlohmann::json::parse(rest.substr(0, header_bytes));
    const auto state =
        nlohmann::json::parse(header.at("__metadata__").at(kStateEntry).get<std::string>());
    if (const int format = state.at("format"); format > kCheckpointFormat) {
      throw InputError("{} has format {}, which needs a later pinscope-train", path, format);
    }
    Checkpoint checkpoint = {{state.at("step"), state.at("epoch"), state.at("batch")},
                             state.at("settings"),
                             state.at("elements")};
    const auto [step, epoch, batch] = checkpoint.position;
    if (std::min({step, epoch, batch}) < 0) throw refusal();
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      std::optional<StoredArray> array = array_in(entry, rest.substr(header_bytes));
      if (!array) throw refusal();
      checkpoint.arrays[name] = std::move(*array);
    }
    return checkpoint;
  } catch (const nlohmann::json::exception&) {
    throw refusal();
  }
}

void write_checkpoint(const Checkpoint& checkpoint, const std::string& path) {
  const auto [step, epoch, batch] = checkpoint.position;
  const nlohmann::json state = {{"format", kCheckpointFormat},
                                {"step", step},
                                {"epoch", epoch},
                                {"batch", batch},
                                {"settings", checkpoint.recipe},
                                {"elements", checkpoint.elements}};
  nlohmann::json header;
  header["__metadata__"][kStateEntry] =
      state.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  std::size_t offset = 0;
  for (const auto& [name, array] : checkpoint.arrays) {
    header[name] = {{"dtype", array.is_double ? "F64" : "F32"},
                    {"shape", array.sizes},
                    {"data_offsets", {offset, offset + array.bytes.size()}}};
    offset += array.bytes.size();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t header_bytes = text.size();

  AtomicFile file(path);
  file.write({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
  file.write(text);
  for (const auto& [name, array] : checkpoint.arrays) file.write(array.bytes);
  file.commit();
}

std::vector<std::string> check_fit(const Checkpoint& checkpoint, const Config& config,
                                   const Dataset& dataset) {
  const std::string& path = config.train.checkpoint;
  std::vector<std::string> changes;
  for (const auto& [key, value] : recipe_of(config)) {
    const auto stored = checkpoint.recipe.find(key);
    if (stored == checkpoint.recipe.end() || stored->second == value) continue;
    // Weights keep their meaning in another precision.
    if (key.starts_with("model.") && key != "model.dtype") {
      throw InputError(
          "{} was trained with {}={}, not {}; set that, or name another train.checkpoint", path,
          key, stored->second, value);
    }
    changes.push_back(fmt::format("{} was trained with {}={}; from here on it is {}", path, key,
                                  stored->second, value));
  }
  for (const std::uint8_t element : dataset.elements()) {
    if (std::ranges::count(checkpoint.elements, element) != 0) continue;
    throw InputError("{} has {}, which {} was not trained on", dataset.name(), symbol_of(element),
                     path);
  }
  return changes;
}

}  // namespace pinscope::trainer
