#include "trainer/config/load.h"

#include <yaml-cpp/yaml.h>

#include <filesystem>

#include "trainer/base/error.h"
#include "trainer/base/files.h"
#include "trainer/base/text.h"
#include "trainer/config/keys.h"

namespace pinscope::trainer {
namespace {

struct Setting {
  std::string value;
  std::string origin;  // "file:line: ", or nothing for the command line
};
using Settings = std::map<std::string, Setting>;

std::string text_of(const YAML::Node& node, const std::string& key) {
  if (node.IsScalar() || node.IsNull()) return node.Scalar();
  if (node.IsMap()) throw InputError("{} takes a value, not more keys", key);
  std::string list = "[";
  for (const YAML::Node& item : node) list += (item.IsScalar() ? item.Scalar() : "?") + ',';
  return list + ']';
}

void collect(const YAML::Node& map, const std::string& prefix, const std::string& path,
             Settings& settings) {
  for (const auto& entry : map) {
    const std::string typed = prefix + entry.first.Scalar();
    const YAML::Node& value = entry.second;
    // The keys of a misspelt section say more of what was meant than its name does.
    if (value.IsMap() && (is_section(typed) || (prefix.empty() && typed != "device"))) {
      collect(value, typed + '.', path, settings);
      continue;
    }
    if (value.IsNull() && is_section(typed)) continue;
    const std::string origin = fmt::format("{}:{}: ", path, entry.first.Mark().line + 1);
    try {
      const std::string key = known_key(typed);
      if (!settings.try_emplace(key, Setting{text_of(value, key), origin}).second) {
        throw InputError("{} is set twice", key);
      }
    } catch (const InputError& error) {
      throw InputError("{}{}", origin, error.what());
    }
  }
}

// The parser's words for these do not name them, and an editor does not show them.
std::string_view invisible_cause(std::string_view text) {
  if (text.find("\n\t") != std::string_view::npos) return "; indent with spaces, not tabs";
  return text.find("\u00a0") != std::string_view::npos ? "; the file has a no-break space" : "";
}

Settings read_settings(const std::string& path) {
  Settings settings;
  const std::string text = read_whole(path);
  try {
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (document.IsNull()) continue;
      if (!document.IsMap()) {
        throw InputError("{}:{}: expected settings in YAML, such as 'device: cpu'", path,
                         document.Mark().line + 1);
      }
      collect(document, "", path, settings);
    }
  } catch (const YAML::Exception& error) {
    throw InputError("{}:{}: not valid YAML: {}{}", path, error.mark.line + 1, error.msg,
                     invisible_cause(text));
  }
  return settings;
}

}  // namespace

Config load_config(const std::string& path, std::span<const std::string> overrides) {
  Settings settings = read_settings(path);
  for (const std::string& word : overrides) {
    const std::size_t equals = word.find('=');
    const std::string key = known_key(word.substr(0, equals));
    if (equals == std::string::npos) throw InputError("{0} needs a value, as in {0}=VALUE", key);
    const std::string value = word.substr(equals + 1);
    settings[key] = {value == "null" ? "" : value, ""};
  }

  Config config;
  for (const auto& [key, setting] : settings) {
    try {
      set_key(config, key, setting.value);
    } catch (const InputError& error) {
      throw InputError("{}{}", setting.origin, error.what());
    }
  }

  // A file of settings may name the data that lies beside it.
  const std::filesystem::path beside = std::filesystem::path(path).parent_path() / config.data.path;
  std::error_code ignored;
  if (!config.data.path.empty() && !settings["data.path"].origin.empty() &&
      !std::filesystem::exists(config.data.path, ignored) && exists(beside, ignored)) {
    config.data.path = beside;
  }
  return config;
}

}  // namespace pinscope::trainer
