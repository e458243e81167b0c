#include "analyzer/code/annotation.h"

#include <fstream>
#include <set>

#include "analyzer/code/stream_code.h"

namespace pinscope::analyzer {
namespace {

constexpr std::size_t kMaxLineBytes = 200;

std::string_view trimmed(std::string_view line) {
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  return line.substr(0, line.find_last_not_of(" \t\r") + 1).substr(0, kMaxLineBytes);
}

}  // namespace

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

  std::map<std::string, std::set<std::uint32_t>> wanted;
  for (const Site& site : code.sites()) wanted[code[site.file]].insert(site.line);
  for (const auto& [path, lines] : wanted) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) continue;
    std::ifstream file(path);
    std::string text;
    for (std::uint32_t line = 1; line <= *lines.rbegin() && std::getline(file, text); ++line) {
      if (lines.contains(line)) {
        lane.write_definition(launcher_stream, format::SourceLine{path, line, trimmed(text)});
      }
    }
  }
  lane.close();
}

}  // namespace pinscope::analyzer
