#include "analyzer/export/pickle_writer.h"

#include "text/utf8.h"

namespace pinscope::analyzer {

// A list is written in batches, as Python does. PyTorch's viewer passes a batch's items as the
// arguments of one call, and JavaScript has room for only so many.
void PickleWriter::begin_value() {
  constexpr int kBatch = 1000;
  if (open_.empty() || !open_.back() || ++*open_.back() <= kBatch) return;
  bytes_ += "e(";
  open_.back() = 1;
}

void PickleWriter::begin_dict() {
  begin_value();
  bytes_ += "}(";
  open_.emplace_back();
}

void PickleWriter::end_dict() {
  open_.pop_back();
  bytes_ += 'u';
}

void PickleWriter::begin_list() {
  begin_value();
  bytes_ += "](";
  open_.emplace_back(0);
}

void PickleWriter::end_list() {
  open_.pop_back();
  bytes_ += 'e';
}

void PickleWriter::put_flag(bool flag) {
  begin_value();
  bytes_ += flag ? '\x88' : '\x89';
}

void PickleWriter::put_little_endian(std::uint64_t number, int bytes) {
  for (int i = 0; i < bytes; ++i, number >>= 8) bytes_ += static_cast<char>(number);
}

void PickleWriter::put(std::string_view text) {
  if (const auto known = texts_.find(text); known != texts_.end()) return put_again(known->second);
  begin_value();
  std::string valid;
  for (std::string_view rest = text; !rest.empty();) {
    const Character character = first_character(rest);
    valid += character.is_valid ? rest.substr(0, character.bytes) : "?";
    rest.remove_prefix(character.bytes);
  }
  bytes_ += 'X';
  put_little_endian(valid.size(), 4);
  bytes_ += valid;
  texts_.emplace(text, remember());
}

void PickleWriter::put(std::uint64_t number) {
  begin_value();
  if (number <= INT32_MAX) {
    bytes_ += 'J';
    return put_little_endian(number, 4);
  }
  // A long is signed, so the largest need a ninth byte.
  const int bytes = number <= INT64_MAX ? 8 : 9;
  bytes_ += {'\x8a', static_cast<char>(bytes)};
  put_little_endian(number, bytes);
}

std::uint32_t PickleWriter::remember() {
  bytes_ += 'r';
  put_little_endian(remembered_, 4);
  return remembered_++;
}

void PickleWriter::put_again(std::uint32_t number) {
  begin_value();
  bytes_ += number <= UINT8_MAX ? 'h' : 'j';
  put_little_endian(number, number <= UINT8_MAX ? 1 : 4);
}

}  // namespace pinscope::analyzer
