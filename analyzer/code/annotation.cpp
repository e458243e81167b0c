#include "analyzer/code/annotation.h"

#include <fstream>
#include <ranges>
#include <set>

#include "analyzer/code/containers.h"
#include "analyzer/code/stream_code.h"
#include "text/secrets.h"

namespace pinscope::analyzer {
namespace {

constexpr std::size_t kMaxLineBytes = 200;

std::string_view trimmed(std::string_view line) {
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  return line.substr(0, line.find_last_not_of(" \t\r") + 1).substr(0, kMaxLineBytes);
}

std::vector<std::string> lines_of(const CodeTable& code, TextId file) {
  const auto cell = code.cell_copies.find(file);
  const std::string& path = cell != code.cell_copies.end() ? cell->second : code[file];
  std::vector<std::string> lines;
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return lines;
  std::ifstream stream(path);
  for (std::string text; std::getline(stream, text);)
    lines.push_back(text.substr(0, text.find_last_not_of('\r') + 1));
  return lines;
}

std::set<std::string> containers_in(const CodeTable& code) {
  std::set<std::string> containers;
  for (const std::string& text : code.texts()) {
    if (text.find("[*]") == std::string::npos) continue;
    for (std::string& name : containers_on(text)) containers.insert(std::move(name));
  }
  return containers;
}

}  // namespace

void read_sources(CodeTable& code) {
  std::map<TextId, std::set<std::uint32_t>> wanted;
  for (const Site& site : code.sites() | std::views::drop(1)) {
    if (code.source(site).empty()) wanted[site.file].insert(site.line);
  }
  std::set<TextId> own_files;
  for (const Stack& stack : code.stacks()) {
    if (stack.site_author == Author::user && stack.has_python)
      own_files.insert(code[stack.site].file);
  }
  const std::set<std::string> containers = containers_in(code);
  for (auto& [file, numbers] : wanted) {
    const std::vector<std::string> lines = lines_of(code, file);
    if (!containers.empty() && own_files.contains(file)) {
      for (const Insertion& insertion : insertions_in(file, lines, containers)) {
        numbers.insert(insertion.site.line);
        code.insertions.insert(insertion);
      }
    }
    for (const std::uint32_t line : numbers) {
      if (line == 0 || line > lines.size()) continue;
      code.set_source(code[file], line, without_secrets(trimmed(lines[line - 1]), true));
    }
  }
}

void annotate(const format::Trace& trace, format::StreamFile& launcher_stream) {
  CodeTable code;
  Symbolizer symbolizer;
  CodeLoader loader(code, &symbolizer);
  for (const format::StreamIndex& stream : trace.streams) loader.load(stream);

  format::Lane lane;
  for (const auto& [address, symbols] : loader.symbols()) {
    for (const Symbol& symbol : symbols) {
      lane.write_definition(
          launcher_stream,
          format::Symbol{address.first, address.second, symbol.function, symbol.file, symbol.line});
    }
  }

  read_sources(code);
  std::set<Site> sites(code.sites().begin() + 1, code.sites().end());
  for (const auto& [site, container, functions] : code.insertions) {
    lane.write_definition(launcher_stream,
                          format::Insertion{code[site.file], site.line, container, functions});
    sites.insert(site);
  }
  for (const Site& site : sites) {
    if (const std::string_view text = code.source(site); !text.empty())
      lane.write_definition(launcher_stream, format::SourceLine{code[site.file], site.line, text});
  }
  lane.close();
}

}  // namespace pinscope::analyzer
