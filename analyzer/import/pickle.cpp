#include "analyzer/import/pickle.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace pinscope::analyzer {
namespace {

// Of protocols 2 to 5, under the names of Python's pickletools.
enum Opcode : std::uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kMemoize = 0x94,
  kFrame = 0x95,
};

// A snapshot's dictionaries are records; a large one would only make each lookup slow.
constexpr std::size_t kMaxDictionaryEntries = 1000;

}  // namespace

class Pickle::Machine {
 public:
  explicit Machine(Pickle& pickle) : pickle_(pickle) {}

  Id run() {
    for (auto opcode = little_endian(1); opcode != kStop; opcode = little_endian(1)) {
      execute(static_cast<std::uint8_t>(opcode));
    }
    if (stack_.size() != 1 || !marks_.empty()) throw damaged();
    return stack_.back();
  }

 private:
  PickleError damaged() const { return PickleError{fmt::format("is damaged at byte {}", at_)}; }

  std::size_t skip(std::uint64_t bytes) {
    if (bytes > pickle_.bytes_.size() - at_) throw PickleError("is truncated");
    return std::exchange(at_, at_ + bytes);
  }

  std::uint64_t little_endian(std::size_t bytes) {
    std::uint64_t value = 0;
    std::memcpy(&value, pickle_.bytes_.data() + skip(bytes), bytes);
    return value;
  }

  void push(const Value& value) {
    if (pickle_.values_.size() == kMaxValues) {
      throw PickleError(fmt::format("holds more than the {} values that are read", kMaxValues));
    }
    stack_.push_back(static_cast<Id>(pickle_.values_.size()));
    pickle_.values_.push_back(value);
  }

  void push_number(std::uint64_t number) { push({.data = number, .type = Type::number}); }

  void push_signed(std::size_t bytes) {
    const std::string_view digits = std::string_view(pickle_.bytes_).substr(skip(bytes), bytes);
    // An address with its top bit set has a ninth byte, of zero, for the sign.
    const bool fits = digits.find_first_not_of('\0', 8) == std::string_view::npos;
    if (!fits || (!digits.empty() && (digits.back() & 0x80) != 0)) return push({});
    std::uint64_t number = 0;
    std::memcpy(&number, digits.data(), std::min<std::size_t>(8, bytes));
    push_number(number);
  }

  void push_text(std::uint64_t bytes) {
    push({.data = skip(bytes), .length = static_cast<std::uint32_t>(bytes), .type = Type::text});
  }

  void push_container(Type type) {
    push({.data = pickle_.containers_.size(), .type = type});
    pickle_.containers_.emplace_back();
  }

  std::size_t count_since_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) throw damaged();
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  // Moves the top values into the container that is under them.
  void fill(Type type, std::size_t count) {
    if (count >= stack_.size() || (type == Type::dictionary && count % 2 != 0)) throw damaged();
    const auto first = stack_.end() - static_cast<std::ptrdiff_t>(count);
    Value& container = pickle_.values_[static_cast<std::size_t>(first[-1])];
    if (container.type != type) throw damaged();
    std::vector<Id>& items = pickle_.containers_[container.data];
    for (auto item = first; item != stack_.end(); ++item) {
      container.depth = std::max<std::uint8_t>(container.depth, pickle_[*item].depth + 1);
      check_depth(container.depth);
    }
    items.insert(items.end(), first, stack_.end());
    stack_.erase(first, stack_.end());
    if (type == Type::dictionary && items.size() > 2 * kMaxDictionaryEntries) {
      throw PickleError("is not a memory snapshot: it has a very large dictionary");
    }
  }

  void make_tuple(std::size_t count) {
    if (count > stack_.size()) throw damaged();
    push_container(Type::sequence);
    std::rotate(stack_.end() - 1 - static_cast<std::ptrdiff_t>(count), stack_.end() - 1,
                stack_.end());
    fill(Type::sequence, count);
  }

  static void check_depth(std::size_t depth) {
    if (depth > kMaxDepth) throw PickleError(fmt::format("nests more than {} deep", kMaxDepth));
  }

  void remember(std::uint64_t key) {
    if (stack_.empty() || key > memo_.size()) throw damaged();
    memo_.resize(std::max<std::size_t>(memo_.size(), key + 1));
    memo_[key] = stack_.back();
  }

  void recall(std::uint64_t key) {
    if (key >= memo_.size()) throw damaged();
    stack_.push_back(memo_[key]);
  }

  void execute(std::uint8_t opcode) {
    // clang-format off
    switch (opcode) {
      case kProto: skip(1); return;
      case kFrame: skip(8); return;
      case kNone: return stack_.push_back(Id::none);
      case kNewTrue: return push_number(1);
      case kNewFalse: return push_number(0);
      case kBinInt1: return push_number(little_endian(1));
      case kBinInt2: return push_number(little_endian(2));
      case kBinInt: return push_signed(4);
      case kLong1: return push_signed(little_endian(1));
      case kBinFloat: skip(8); return push({});
      case kShortBinUnicode: return push_text(little_endian(1));
      case kBinUnicode: return push_text(little_endian(4));
      case kEmptyList: case kEmptyTuple: return push_container(Type::sequence);
      case kEmptyDict: return push_container(Type::dictionary);
      case kMark: marks_.push_back(stack_.size()); return check_depth(marks_.size());
      case kAppend: return fill(Type::sequence, 1);
      case kAppends: return fill(Type::sequence, count_since_mark());
      case kSetItem: return fill(Type::dictionary, 2);
      case kSetItems: return fill(Type::dictionary, count_since_mark());
      case kTuple: return make_tuple(count_since_mark());
      case kTuple1: case kTuple2: case kTuple3: return make_tuple(opcode - kTuple1 + 1);
      case kMemoize: return remember(memo_.size());
      case kBinPut: return remember(little_endian(1));
      case kLongBinPut: return remember(little_endian(4));
      case kBinGet: return recall(little_endian(1));
      case kLongBinGet: return recall(little_endian(4));
      default: break;
    }
    // clang-format on
    throw PickleError(fmt::format(
        "is not a memory snapshot: opcode {:#04x} at byte {} is not plain data, and was not run",
        opcode, at_ - 1));
  }

  Pickle& pickle_;
  std::size_t at_ = 0;
  std::vector<Id> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Id> memo_;
};

Pickle::Pickle(std::string bytes) : bytes_(std::move(bytes)) { root_ = Machine(*this).run(); }

std::optional<std::uint64_t> Pickle::number(Id id) const {
  const Value& value = (*this)[id];
  return value.type == Type::number ? std::optional(value.data) : std::nullopt;
}

std::string_view Pickle::text(Id id) const {
  const Value& value = (*this)[id];
  return value.type == Type::text ? std::string_view(bytes_).substr(value.data, value.length) : "";
}

std::span<const Pickle::Id> Pickle::items(Id list_or_tuple) const {
  const Value& value = (*this)[list_or_tuple];
  if (value.type != Type::sequence) return {};
  return containers_[value.data];
}

Pickle::Id Pickle::find(Id dictionary, std::string_view key) const {
  const Value& value = (*this)[dictionary];
  if (value.type != Type::dictionary) return Id::none;
  const std::vector<Id>& entries = containers_[value.data];
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    if (text(entries[i]) == key) return entries[i + 1];
  }
  return Id::none;
}

}  // namespace pinscope::analyzer
