// Finds the function and line of an offset in a library, with elfutils, outside the job.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace pinscope::analyzer {

struct Symbol {
  std::string function;
  std::string file;  // empty without debug information
  std::uint32_t line = 0;
};

// Of a symbol or a type. What is not mangled comes back as it is.
std::string demangle(const std::string& name);

class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();

  // Inlined calls give several, innermost first. Empty if nothing is known.
  std::vector<Symbol> find(const std::string& library, std::uint64_t offset);

 private:
  class Library;
  std::map<std::string, std::unique_ptr<Library>> libraries_;
};

}  // namespace pinscope::analyzer
