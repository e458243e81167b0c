// Finds the structures of an extended XYZ file.

#include <cstring>
#include <fstream>

#include "trainer/base/error.h"
#include "trainer/base/files.h"
#include "trainer/base/text.h"
#include "trainer/data/xyz_frame.h"

namespace pinscope::trainer {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// As std::getline, for a line that ends in LF, CRLF or CR. Returns its bytes with that ending.
std::int64_t read_line(std::istream& file, std::string& text) {
  text.clear();
  for (char c = 0; file.get(c); text += c) {
    if (c == '\r' && file.peek() == '\n') return file.ignore().gcount() + std::ssize(text) + 1;
    if (c == '\r' || c == '\n') return std::ssize(text) + 1;
  }
  return std::ssize(text);
}

class XyzFile : public Source {
 public:
  XyzFile(const std::string& path, std::string name)
      : path_(path), name_(std::move(name)), file_(open_to_read(path)) {}

  void for_each_place(const std::function<void(Place)>& visit) override {
    std::ifstream lines(path_, std::ios::binary);
    std::string text;
    std::int64_t line = 0;
    std::int64_t offset = 0;
    const auto next_line = [&] {
      const std::int64_t bytes = read_line(lines, text);
      if (lines.bad()) throw InputError("cannot read {}: {}", name_, std::strerror(errno));
      line += bytes != 0 ? 1 : 0;
      offset += bytes;
      return bytes != 0;
    };
    while (next_line()) {
      // Files that were joined have a mark in the middle too.
      if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
      if (trimmed(text).empty()) continue;
      const std::int64_t atoms = to_integer(split(text).front()).value_or(0);
      if (atoms < 1 || split(text).size() > 3) {
        throw InputError("{}:{}: expected the number of atoms, but found {}", name_, line,
                         in_quotes(trimmed(text)));
      }
      Place place = {.key = offset, .line = line + 1};
      for (std::int64_t taken = -1; taken < atoms; ++taken) {
        if (!next_line()) {
          throw InputError("{}:{}: the file ends after {} of the {} atoms that line {} announces",
                           name_, line, std::max<std::int64_t>(taken, 0), atoms, place.line - 1);
        }
      }
      place.bytes = offset - place.key;
      visit(place);
    }
  }

  Record read(Place place) override {
    std::string text(place.bytes, '\0');
    for (std::int64_t done = 0; done < place.bytes;) {
      const ssize_t bytes =
          TEMP_FAILURE_RETRY(pread(file_.get(), &text[done], place.bytes - done, place.key + done));
      if (bytes <= 0) {
        throw InputError("cannot read {}: {}", name_of(place),
                         bytes == 0 ? "the file has become shorter" : std::strerror(errno));
      }
      done += bytes;
    }
    return parse_xyz_frame(text, name_, place.line);
  }

  std::string name_of(Place place) const override {
    return fmt::format("{}:{}", name_, place.line);
  }

 private:
  std::string path_, name_;
  Descriptor file_;
};

}  // namespace

std::unique_ptr<Source> open_xyz(const std::string& path, const std::string& name) {
  return std::make_unique<XyzFile>(path, name);
}

}  // namespace pinscope::trainer
