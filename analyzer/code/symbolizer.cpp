#include "analyzer/code/symbolizer.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace pinscope::analyzer {
namespace {

template <class Value>
using MallocPtr = std::unique_ptr<Value, decltype(&std::free)>;

// Only what is in the file itself: the standard search may ask a debuginfod server.
int find_no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/,
                       Dwarf_Addr /*base*/, const char* /*file*/, const char* /*link*/,
                       GElf_Word /*crc*/, char** /*found*/) {
  return -1;
}

Dwarf_Word number_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

std::string source_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  return (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
}

// Finds the inlined calls that cover `address` below `parent`, outermost first.
void find_inlined_calls(Dwarf_Die parent, Dwarf_Addr address, std::vector<Dwarf_Die>& calls,
                        int depth = 0) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0 && depth < 200;
       end = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address) > 0) {
      if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
      return find_inlined_calls(child, address, calls, depth + 1);
    }
    if (dwarf_tag(&child) == DW_TAG_namespace) find_inlined_calls(child, address, calls, depth + 1);
  }
}

}  // namespace

std::string demangle(const std::string& name) {
  const MallocPtr<char> plain(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                              std::free);
  return plain ? plain.get() : name;
}

class Symbolizer::Library {
 public:
  explicit Library(const std::string& path) {
    static const Dwfl_Callbacks kCallbacks = {.find_debuginfo = find_no_debug_file};
    session_.reset(dwfl_begin(&kCallbacks));
    std::error_code error;
    if (!session_ || !std::filesystem::is_regular_file(path, error)) return;
    module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    // elfutils searches the symbols one by one, and LibTorch has hundreds of thousands.
    const int count = module_ != nullptr ? dwfl_module_getsymtab(module_) : 0;
    for (int i = 1; i < count; ++i) {
      GElf_Sym symbol;
      GElf_Addr address = 0;
      const char* name =
          dwfl_module_getsym_info(module_, i, &symbol, &address, nullptr, nullptr, nullptr);
      if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) {
        functions_.push_back({address, symbol.st_size, name});
      }
    }
    std::ranges::sort(functions_, {}, &Function::address);
  }

  std::vector<Symbol> find(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::address);
    if (after == functions_.begin() || address >= after[-1].address + after[-1].size) return {};
    const std::string name = after[-1].name;
    std::vector<Symbol> symbols = {{.function = name.starts_with("_Z") ? demangle(name) : name}};
    add_lines(address, symbols);
    std::ranges::reverse(symbols);
    return symbols;
  }

 private:
  struct Function {
    std::uint64_t address;
    std::uint64_t size;
    const char* name;
  };

  void add_lines(std::uint64_t address, std::vector<Symbol>& symbols) const {
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = dwfl_module_addrdie(module_, address, &bias);
    Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
    Dwarf_Files* files = nullptr;
    if (line == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0) return;

    std::vector<Dwarf_Die> calls;
    find_inlined_calls(*unit, address - bias, calls);
    for (Dwarf_Die& call : calls) {
      const Dwarf_Word file = number_attribute(call, DW_AT_call_file);
      symbols.back().file = source_path(*unit, dwarf_filesrc(files, file, nullptr, nullptr));
      symbols.back().line = static_cast<std::uint32_t>(number_attribute(call, DW_AT_call_line));
      const char* name = dwarf_diename(&call);
      symbols.push_back({.function = name != nullptr ? name : "?"});
    }
    int number = 0;
    dwarf_lineno(line, &number);
    symbols.back().file = source_path(*unit, dwarf_linesrc(line, nullptr, nullptr));
    symbols.back().line = static_cast<std::uint32_t>(number);
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  std::vector<Function> functions_;
};

Symbolizer::Symbolizer() = default;
Symbolizer::~Symbolizer() = default;

std::vector<Symbol> Symbolizer::find(const std::string& library, std::uint64_t offset) {
  std::unique_ptr<Library>& entry = libraries_[library];
  if (!entry) entry = std::make_unique<Library>(library);
  return entry->find(offset);
}

}  // namespace pinscope::analyzer
