// Lays out lines and tables. Everything that it is given is made printable first.
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace pinscope::cli {

enum class Style : std::uint8_t { plain, bold, dim, accent, good, warning, error };

struct Span {
  Span(std::string words, Style look = Style::plain) : text(std::move(words)), style(look) {}
  Span(const char* words) : text(words) {}

  std::string text;
  Style style = Style::plain;
};
using Row = std::vector<Span>;

struct Terminal {
  bool is_interactive = false;
  bool has_colour = false;
  bool has_unicode = false;
  std::size_t width = 100;

  // Colour only on a terminal, and not with NO_COLOR or TERM=dumb.
  static Terminal of(std::FILE* stream);
};

class Page {
 public:
  explicit Page(const Terminal& terminal) : terminal_(terminal) {}

  void blank_line() { text_ += '\n'; }
  // Never cut or wrapped, as it may be a command to copy.
  void line(const Row& spans);
  // Wrapped, with later lines under the first one's text, or at `indent`.
  void paragraph(const Span& lead, const Span& text, std::optional<std::size_t> indent = {});
  // `alignment` has 'l' or 'r' for each column. The last column is cut to fit.
  void table(const std::vector<Row>& rows, std::string_view alignment);

  std::string bar(double fraction, std::size_t width) const;

  std::size_t width() const { return terminal_.width; }
  const std::string& text() const { return text_; }

 private:
  void put(std::string_view printable_text, Style style);
  void end_line();

  Terminal terminal_;
  std::string text_;
};

}  // namespace pinscope::cli
