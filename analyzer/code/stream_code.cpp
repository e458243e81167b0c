#include "analyzer/code/stream_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "analyzer/model/overloaded.h"
#include "format/stream_reader.h"

namespace pinscope::analyzer {
namespace {

// "N5torch8autograd9generated12MulBackward0E" is shown as "MulBackward0".
std::string node_name_of(const std::string& type_name) {
  if (!type_name.starts_with("N") || !type_name.ends_with("E")) return type_name;
  std::string name = demangle(type_name);
  const bool is_cpp_function = name.starts_with("torch::autograd::CppNode<");
  if (is_cpp_function) name = name.substr(name.find('<') + 1, name.rfind('>') - name.find('<') - 1);
  name = name.substr(0, name.find('<'));
  if (const std::size_t scope = name.rfind("::"); scope != std::string::npos) {
    name.erase(0, scope + 2);
  }
  return is_cpp_function ? name + "Backward" : name;
}

}  // namespace

struct ModuleDefinition {
  std::uint32_t class_name = 0;
  std::uint32_t model = 0;  // 0 until the bootstrap has named it
  std::string path;
  std::map<TextId, std::uint64_t> arguments;
  format::Training training = format::Training::trained;
};

struct CompiledOrigin {
  std::uint32_t stack = 0;
  std::string module_path;
  std::string module_class;
};

struct CodeLoader::Definitions {
  std::vector<ModuleDefinition> modules = std::vector<ModuleDefinition>(1);
  std::vector<std::variant<format::PythonFrame, format::NativeFrame>> frames;
  std::map<TextId, TextId> cells;  // their names, by their files
  std::map<Site, CompiledOrigin> compiled_lines;
};

StreamCode CodeLoader::load(const format::StreamIndex& stream) {
  StreamCode ids = {{StackId::none}, {TextId::none}, {TextId::none}};
  Definitions definitions;
  // Several launchers may each have looked up one address.
  std::map<NativeAddress, std::vector<Symbol>> found;
  const auto expect_id = [&](std::uint32_t id, std::size_t next) {
    if (id != next) throw stream.damaged(0, "its definitions are out of order");
  };
  const auto add_frame = [&](const auto& frame) {
    expect_id(frame.stack, definitions.frames.size() + 1);
    definitions.frames.emplace_back(frame);
  };
  const Overloaded visitor = {
      [&](const format::Name& name) {
        expect_id(name.id, ids.names.size());
        ids.names.push_back(code_.intern(name.text));
        ids.node_names.push_back(code_.intern(node_name_of(std::string(name.text))));
      },
      [&](const format::PythonFrame& frame) { add_frame(frame); },
      [&](const format::NativeFrame& frame) { add_frame(frame); },
      [&](const format::Module& module) {
        expect_id(module.id, definitions.modules.size());
        definitions.modules.push_back({.class_name = module.class_name});
      },
      [&](const format::ModulePath& named) {
        if (named.module >= definitions.modules.size()) return;
        // A part that is also called on its own keeps its name within the whole.
        ModuleDefinition& module = definitions.modules[named.module];
        if (named.path.size() >= module.path.size()) {
          module.model = named.model;
          module.path = named.path;
        }
      },
      [&](const format::FrameworkFolder& folder) {
        rules_.add_framework_folder(folder.path, folder.is_torch);
      },
      [&](const format::Symbol& symbol) {
        found[{std::string(symbol.library), symbol.offset}].push_back(
            {std::string(symbol.function), std::string(symbol.file), symbol.line});
      },
      [&](const format::SourceLine& line) { code_.set_source(line.file, line.line, line.text); },
      [&](const format::Insertion& line) {
        code_.insertions.insert({{code_.intern(line.file), line.line},
                                 std::string(line.container),
                                 std::string(line.functions)});
      },
      [&](const format::ModuleArgument& argument) {
        if (argument.module < definitions.modules.size())
          definitions.modules[argument.module].arguments[code_.intern(argument.name)] =
              argument.value;
      },
      [&](const format::ModuleTraining& state) {
        if (state.module < definitions.modules.size())
          definitions.modules[state.module].training = state.training;
      },
      [&](const format::Cell& cell) {
        // The folder is the kernel's own, and so keeps the cells of two notebooks apart.
        const std::string_view folder = cell.file.substr(0, cell.file.rfind('/') + 1);
        const TextId name = code_.intern(fmt::format("{}In[{}]", folder, cell.number));
        const auto entry = definitions.cells.try_emplace(code_.intern(cell.file), name).first;
        code_.cell_copies[entry->second] = cell.copy;
      },
      [&](const format::CompiledLine& line) {
        definitions.compiled_lines[{code_.intern(line.file), line.line}] = {
            line.stack, std::string(line.module_path), std::string(line.module_class)};
      },
      [](format::UnknownRecord) {},
  };
  format::read_definitions(
      stream, [&](const format::DefinitionRecord& record) { std::visit(visitor, record); });

  symbols_.merge(found);
  const std::vector<ModuleId> modules = name_modules(definitions, ids);
  for (const auto& definition : definitions.frames) {
    if (const auto* native = std::get_if<format::NativeFrame>(&definition)) {
      ids.stacks.push_back(add_native_frames(
          ids.stack(native->caller), code_[ids.name(native->library_name)], native->offset));
      continue;
    }
    const auto& python = std::get<format::PythonFrame>(definition);
    const StackId caller = ids.stack(python.caller);
    Frame frame = {ids.name(python.function_name), ids.name(python.file_name), python.line};
    if (const auto cell = definitions.cells.find(frame.file); cell != definitions.cells.end())
      frame.file = cell->second;
    // A module with no name, such as one made inside a forward, counts as its caller.
    if (python.module < modules.size() &&
        (definitions.modules[python.module].model != 0 || code_[caller].module == ModuleId::none)) {
      frame.module = modules[python.module];
    }
    StackId stack = add_python_frame(caller, frame);
    if (const auto line = definitions.compiled_lines.find({frame.file, frame.line});
        line != definitions.compiled_lines.end())
      stack = add_compiled_frames(stack, line->second, ids);
    ids.stacks.push_back(stack);
  }
  return ids;
}

StackId CodeLoader::add_python_frame(StackId caller, const Frame& frame) {
  return code_.intern(caller, frame, rules_.python_frame(code_[frame.file], code_[frame.function]));
}

// As if the generated line had called the code that it was compiled from.
StackId CodeLoader::add_compiled_frames(StackId stack, const CompiledOrigin& origin,
                                        const StreamCode& ids) {
  std::vector<Frame> frames;
  for (StackId id = ids.stack(origin.stack); id != StackId::none; id = code_[id].caller) {
    const Frame& frame = code_[id].frame;
    frames.insert(frames.begin(), {frame.function, frame.file, frame.line});
  }
  if (!frames.empty() && !origin.module_path.empty())
    frames.front().module =
        code_.intern_part(code_[stack].module, origin.module_path, origin.module_class);
  for (const Frame& frame : frames) stack = add_python_frame(stack, frame);
  return stack;
}

// The largest model has the paths of named_modules(). Any other has its class's name in front, with
// a number where models share a class.
std::vector<ModuleId> CodeLoader::name_modules(const Definitions& definitions,
                                               const StreamCode& ids) {
  struct Model {
    std::string class_name;
    std::set<std::string> paths;
    std::string prefix;
  };
  std::map<std::uint32_t, Model> models;
  for (const ModuleDefinition& module : definitions.modules) {
    if (module.model == 0) continue;
    Model& model = models[module.model];
    model.paths.insert(module.path);
    if (module.path.empty()) model.class_name = code_[ids.name(module.class_name)];
  }
  const auto largest = std::ranges::max_element(
      models, {}, [](const auto& entry) { return entry.second.paths.size(); });
  std::map<std::string, int> of_class;
  if (largest != models.end()) ++of_class[largest->second.class_name];
  for (auto& [number, model] : models) {
    if (number == largest->first) continue;
    const int place = model.paths.size() > 1 ? ++of_class[model.class_name] : 1;
    model.prefix = place > 1 ? fmt::format("{}#{}", model.class_name, place) : model.class_name;
  }

  std::vector<ModuleId> named = {ModuleId::none};
  for (const ModuleDefinition& module : definitions.modules | std::views::drop(1)) {
    const TextId class_name = ids.name(module.class_name);
    const std::string& prefix = module.model != 0 ? models[module.model].prefix : code_[class_name];
    const std::string path = fmt::format(
        "{}{}{}", prefix, prefix.empty() || module.path.empty() ? "" : ":", module.path);
    named.push_back(code_.intern(Module{code_.intern(path), class_name}));
    if (!module.arguments.empty()) code_.arguments.try_emplace(named.back(), module.arguments);
    if (module.training != format::Training::trained)
      code_.training[named.back()] = module.training;
  }
  return named;
}

StackId CodeLoader::add_native_frames(StackId caller, const std::string& library,
                                      std::uint64_t offset) {
  const auto [entry, is_new] = symbols_.try_emplace({library, offset});
  if (is_new && symbolizer_ != nullptr) entry->second = symbolizer_->find(library, offset);
  std::vector<Symbol> symbols = entry->second;
  if (symbols.empty()) symbols.push_back({.function = fmt::format("{:#x}", offset)});
  for (const Symbol& symbol : symbols | std::views::reverse) {
    const Frame frame = {.function = code_.intern(symbol.function),
                         .file = code_.intern(symbol.file.empty() ? library : symbol.file),
                         .line = symbol.line,
                         .is_native = true};
    caller = code_.intern(caller, frame, FrameRules::native_frame(library, symbol.file));
  }
  return caller;
}

}  // namespace pinscope::analyzer
