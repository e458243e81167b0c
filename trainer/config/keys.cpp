#include "trainer/config/keys.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <variant>

#include "trainer/config/values.h"

namespace pinscope::trainer {
namespace {

struct Key {
  std::string name;
  std::variant<Flag, Count, Amount, Widths, Choice, Word, Path> value;
  std::string_view meaning;
  bool is_in_recipe = false;
};

constexpr bool kInRecipe = true;
constexpr std::int64_t kMany = 1'000'000'000;

// clang-format off
std::vector<Key> keys_of(Config& config) {
  auto& [device, data, model, loss, train, memory, ddp] = config;
  return {
    {"device", Choice{device, {"auto", "cpu", "cuda"}}, "auto, cpu or cuda"},
    {"data.path", Path{data.path}, "extended XYZ or ASE SQLite; without it, water boxes"},
    {"data.workdir", Path{data.workdir}, "a fast folder to copy the file to"},
    {"data.energy_key", Word{data.keys.energy}, "by default energy; or none", kInRecipe},
    {"data.forces_key", Word{data.keys.forces}, "by default forces or force; or none", kInRecipe},
    {"data.stress_key", Word{data.keys.stress}, "by default stress; or none", kInRecipe},
    {"data.virial_key", Word{data.keys.virial}, "in place of a stress; by default virial", kInRecipe},
    {"data.water.molecules", Count{data.water_molecules, 1, 1'000'000}, "in each generated box", kInRecipe},
    {"data.water.boxes", Count{data.water_boxes, 1, 10'000'000}, "how many to generate", kInRecipe},
    {"data.validation", Amount{data.validation, 0, 0.99}, "the share of structures to hold out", kInRecipe},
    {"data.batch_size", Count{data.batch_size, 1, kMany}, "structures in a step, over all ranks", kInRecipe},
    {"data.max_atoms", Count{data.max_atoms, 0, kMany}, "if not 0, atoms in a step, in place of batch_size", kInRecipe},
    {"data.num_workers", Count{data.num_workers, 0, 256}, "loader processes of each rank"},
    {"data.prefetch_factor", Count{data.prefetch_factor, 1, 64}, "batches that each prepares ahead"},
    {"data.pin_memory", Flag{data.pin_memory}, "pin batches on their way to a GPU"},
    {"data.timeout", Amount{data.timeout, 0.1, 1e6}, "seconds to wait for a batch"},
    {"model.cutoff", Amount{model.cutoff, 0.01, 1000}, "in the data's unit of length", kInRecipe},
    {"model.l_max", Count{model.l_max, 0, 3}, "the highest order of rotation, 0 to 3", kInRecipe},
    {"model.parity", Choice{model.parity, {"full", "restricted"}}, "full, or restricted to that of the harmonics", kInRecipe},
    {"model.layers", Count{model.layers, 1, 32}, "tensor products", kInRecipe},
    {"model.multiplicity", Count{model.multiplicity, 1, 4096}, "channels of each equivariant feature", kInRecipe},
    {"model.bessel_functions", Count{model.bessel_functions, 1, 256}, "the size of the radial basis", kInRecipe},
    {"model.two_body_mlp", Widths{model.two_body_mlp}, "widths of the MLP that starts each edge", kInRecipe},
    {"model.latent", Count{model.latent, 1, Widths::kWidest}, "scalar features of each edge", kInRecipe},
    {"model.edge_mlp", Widths{model.edge_mlp}, "hidden widths of the MLP that ends it", kInRecipe},
    {"model.dtype", Choice{model.dtype, {"float32", "float64"}}, "float32 or float64", kInRecipe},
    {"loss.energy", Amount{loss.energy, 0, 1e9}, "the weight of energies", kInRecipe},
    {"loss.forces", Amount{loss.forces, 0, 1e9}, "the weight of forces", kInRecipe},
    {"loss.stress", Amount{loss.stress, 0, 1e9}, "the weight of stresses", kInRecipe},
    {"train.steps", Count{train.steps, 0, kMany}, "the step to stop after"},
    {"train.seed", Count{train.seed, 0, INT64_MAX}, "of the weights, the split and the order", kInRecipe},
    {"train.learning_rate", Amount{train.learning_rate, 0, 1e9}, "Adam's, at its highest", kInRecipe},
    {"train.warmup_steps", Count{train.warmup_steps, 0, kMany}, "steps over which it rises", kInRecipe},
    {"train.decay_steps", Count{train.decay_steps, 0, kMany}, "if not 0, the step by which it falls to 1%", kInRecipe},
    {"train.clip_norm", Amount{train.clip_norm, 0, 1e9}, "if not 0, the largest norm of the gradient", kInRecipe},
    {"train.validate_every", Count{train.validate_every, 0, kMany}, "steps; also after the last; 0 for never"},
    {"train.log", Path{train.log}, "a file for one JSON line a step"},
    {"train.checkpoint", Path{train.checkpoint}, "a file for the weights and the optimizer"},
    {"train.checkpoint_every", Count{train.checkpoint_every, 1, kMany}, "steps; also after the last"},
    {"train.resume", Flag{train.resume}, "go on from the checkpoint if it is there"},
    {"memory.offload", Flag{memory.offload}, "keep saved tensors in host memory"},
    {"memory.offload_pinned", Flag{memory.offload_pinned}, "pin them, with a GPU"},
    {"memory.chunks", Count{memory.chunks, 1, kMany}, "parts to split a batch into, by centre atom"},
    {"ddp.bucket_mb", Amount{ddp.bucket_mb, 0, 1e6}, "MiB of gradients in one all-reduce"},
    {"ddp.timeout", Amount{ddp.timeout, 0.1, 1e6}, "seconds to wait for a living rank"},
    {"ddp.heartbeat_timeout", Amount{ddp.heartbeat_timeout, 0.1, 1e6}, "seconds of silence after which a rank is dead"},
  };
}
// clang-format on

std::vector<std::string> key_names() {
  Config defaults;
  std::vector<std::string> names;
  for (const Key& key : keys_of(defaults)) names.push_back(key.name);
  return names;
}

std::string spelt_plainly(std::string_view typed) {
  std::string key = lower_case(trimmed(typed));
  std::ranges::replace(key, '-', '_');
  return key;
}

std::string shown(const Key& key) {
  return std::visit([](const auto& value) { return value.shown(); }, key.value);
}

// The name may be right and in the wrong section, or in none.
std::optional<std::string> likely_key(const std::string& typed) {
  const std::vector<std::string> names = key_names();
  const auto leaf = [](const std::string& name) { return name.substr(name.rfind('.') + 1); };
  std::vector<std::string> leaves(names.size());
  std::ranges::transform(names, leaves.begin(), leaf);
  const auto only_name_with = [&](const std::string& part) -> std::optional<std::string> {
    const auto has_part = [&](const std::string& name) {
      return part.size() >= 4 && name.find(part) != std::string::npos;
    };
    if (std::ranges::count_if(leaves, has_part) != 1) return std::nullopt;
    return names[std::ranges::find_if(leaves, has_part) - leaves.begin()];
  };
  if (auto longer = only_name_with(leaf(typed))) return longer;
  if (auto near = nearest(typed, names)) return near;
  if (const auto near = nearest(leaf(typed), leaves)) {
    return names[std::ranges::find(leaves, *near) - leaves.begin()];
  }
  return std::nullopt;
}

}  // namespace

bool is_section(std::string_view typed) {
  const std::string prefix = spelt_plainly(typed) + '.';
  return std::ranges::any_of(key_names(), [&](auto& name) { return name.starts_with(prefix); });
}

std::string known_key(std::string_view typed) {
  std::string key = spelt_plainly(typed);
  if (std::ranges::count(key_names(), key) != 0) return key;
  if (is_section(key)) {
    throw InputError("{} is a section, not a key; pinscope-train --help lists its keys", key);
  }
  if (const auto likely = likely_key(key)) {
    throw InputError("unknown key {}; did you mean {}?", in_quotes(typed), *likely);
  }
  throw InputError("unknown key {}; pinscope-train --help lists the keys", in_quotes(typed));
}

void set_key(Config& config, const std::string& key, std::string_view value) {
  const auto find = [&](Config& in) {
    const std::vector<Key> keys = keys_of(in);
    return *std::ranges::find(keys, key, &Key::name);
  };
  Config defaults;
  const std::string text =
      trimmed(value).empty() ? shown(find(defaults)) : std::string(trimmed(value));
  try {
    std::visit([&](const auto& target) { target.set(text); }, find(config).value);
  } catch (const InputError& error) {
    throw InputError("{} {}", key, error.what());
  }
}

Recipe recipe_of(Config config) {
  Recipe recipe;
  for (const Key& key : keys_of(config)) {
    if (key.is_in_recipe) recipe[key.name] = shown(key);
  }
  return recipe;
}

std::string describe_keys() {
  Config defaults;
  std::string lines;
  for (const Key& key : keys_of(defaults)) {
    lines += fmt::format("  {:32} {}\n", key.name + '=' + shown(key), key.meaning);
  }
  return lines;
}

}  // namespace pinscope::trainer
