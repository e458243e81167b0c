// Reads a pickle of plain data. It knows no opcode that names or calls code, so it can run none.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace pinscope::analyzer {

class PickleError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Pickle {
 public:
  static constexpr std::uint64_t kMaxBytes = std::uint64_t{2} << 30;
  static constexpr std::size_t kMaxValues = 100'000'000;
  static constexpr std::size_t kMaxDepth = 32;

  // Values that the file shares have one id. The first is None, which also stands for "absent".
  enum class Id : std::uint32_t { none };

  // Throws PickleError, whose message completes "this file ...".
  explicit Pickle(std::string bytes);

  Id root() const { return root_; }

  // Each is empty for a value of another type.
  std::optional<std::uint64_t> number(Id id) const;  // not negative
  std::string_view text(Id id) const;
  std::span<const Id> items(Id list_or_tuple) const;
  Id find(Id dictionary, std::string_view key) const;

  bool is_true(Id id) const { return number(id).value_or(0) != 0; }

 private:
  class Machine;
  enum class Type : std::uint8_t { other, number, text, sequence, dictionary };

  struct Value {
    std::uint64_t data = 0;  // the number, the offset of the text, or an index into containers_
    std::uint32_t length = 0;
    Type type = Type::other;
    std::uint8_t depth = 0;
  };

  const Value& operator[](Id id) const { return values_[static_cast<std::size_t>(id)]; }

  std::string bytes_;
  std::vector<Value> values_ = std::vector<Value>(1);
  std::vector<std::vector<Id>> containers_;  // a dictionary's keys and values alternate
  Id root_ = Id::none;
};

}  // namespace pinscope::analyzer
