// Turns the bytes of one chunk back into records.
#pragma once

#include <array>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>
#include <variant>

#include "format/records.h"

namespace pinscope::format {

// A kind from a later version. It keeps its place in the order of events.
struct UnknownRecord {};

template <class List>
struct VariantOf;
template <class... Records>
struct VariantOf<RecordList<Records...>> {
  using Type = std::variant<UnknownRecord, Records...>;
};
using EventRecord = VariantOf<EventRecords>::Type;
using DefinitionRecord = VariantOf<DefinitionRecords>::Type;

class Decoder {
 public:
  Decoder() = default;
  explicit Decoder(std::span<const std::uint8_t> bytes)
      : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  // The kind of the next record; 0 at the end.
  std::uint8_t peek() const { return at_ < end_ ? *at_ : 0; }

  // Whether the bytes ran out inside a record or made no sense. Nothing more can be read then.
  bool failed() const { return failed_; }

  // Text in the record points into the chunk's bytes.
  template <class Record>
  void decode(Record& record) {
    ++at_;
    if constexpr (Record::kKind < kFirstSizedKind) {
      std::apply([&](auto&... field) { (get(field), ...); }, record.fields());
    } else {
      const std::uint8_t* const chunk_end = narrow_to_record();
      // A field that a later version appended is absent from older records.
      std::apply([&](auto&... field) { ((at_ < end_ ? get(field) : void()), ...); },
                 record.fields());
      leave_record(chunk_end);
    }
  }

  template <class... Records>
  void decode(std::variant<UnknownRecord, Records...>& record) {
    using Variant = std::variant<UnknownRecord, Records...>;
    using Decode = void (*)(Decoder&, Variant&);
    static constexpr std::array<Decode, 256> kByKind = [] {
      std::array<Decode, 256> table = {};
      table.fill([](Decoder& decoder, Variant& out) {
        out = UnknownRecord{};
        decoder.skip_unknown();
      });
      ((table[Records::kKind] =
            [](Decoder& decoder, Variant& out) {
              decoder.decode(out.template emplace<Records>());
            }),
       ...);
      return table;
    }();
    kByKind[peek()](*this, record);
  }

 private:
  void fail() {
    failed_ = true;
    at_ = end_;
  }

  const std::uint8_t* narrow_to_record() {
    const std::uint8_t* const chunk_end = end_;
    std::uint16_t length = 0;
    if (end_ - at_ >= 2) std::memcpy(&length, at_, sizeof length);
    if (end_ - at_ < 2 + length) {
      fail();
    } else {
      at_ += sizeof length;
      end_ = at_ + length;
    }
    return chunk_end;
  }

  void leave_record(const std::uint8_t* chunk_end) {
    at_ = failed_ ? chunk_end : end_;
    end_ = chunk_end;
  }

  void skip_unknown() {
    if (peek() < kFirstSizedKind) return fail();
    ++at_;
    leave_record(narrow_to_record());
  }

  u64 varint() {
    u64 value = 0;
    for (int shift = 0; shift < 64 && at_ < end_; shift += 7) {
      const std::uint8_t byte = *at_++;
      value |= u64{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    fail();
    return 0;
  }

  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void get(Number& field) {
    field = static_cast<Number>(varint());
  }

  template <class Number>
  void get(std::optional<Number>& field) {
    const u64 value = varint();
    if (value != 0) field = static_cast<Number>(value - 1);
  }

  void get(Text& field) {
    const u64 length = varint();
    if (length > static_cast<u64>(end_ - at_)) return fail();
    field = {reinterpret_cast<const char*>(at_), length};
    at_ += length;
  }

  template <int Sort>
  void get(DeltaCoded<Sort>& field) {
    const u64 zigzag = varint();
    field.value = previous_[Sort] += (zigzag >> 1) ^ (0 - (zigzag & 1));
  }

  const std::uint8_t* at_ = nullptr;
  const std::uint8_t* end_ = nullptr;
  std::array<u64, 2> previous_ = {};
  bool failed_ = false;
};

}  // namespace pinscope::format
