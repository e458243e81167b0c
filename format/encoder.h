// Turns records into bytes. It allocates nothing and throws nothing, as the tracer uses it.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "format/records.h"

namespace pinscope::format {

inline constexpr std::size_t kMaxTextBytes = 2000;  // longer text is cut
inline constexpr std::size_t kMaxVarintBytes = 10;

// An upper bound on the bytes that Encoder::encode writes for `record`.
template <class Record>
constexpr std::size_t encoded_bound(const Record& record) {
  const auto bound = []<class Field>(const Field& field) {
    if constexpr (std::is_same_v<Field, Text>) {
      return kMaxVarintBytes + std::min(field.size(), kMaxTextBytes);
    } else {
      return kMaxVarintBytes;
    }
  };
  return std::apply([&](const auto&... field) { return (std::size_t{3} + ... + bound(field)); },
                    record.fields());
}

// Holds the state of one chunk's delta coding.
class Encoder {
 public:
  // Returns the end of the record. The kind goes in last: a reader takes a zero kind as the end of
  // the chunk, so it never sees half a record from a process that was killed.
  template <class Record>
  std::uint8_t* encode(std::uint8_t* out, const Record& record) {
    constexpr bool kSized = Record::kKind >= kFirstSizedKind;
    std::uint8_t* const payload = out + (kSized ? 3 : 1);
    std::uint8_t* end = payload;
    std::apply([&](const auto&... field) { ((end = put(end, field)), ...); }, record.fields());
    if constexpr (kSized) {
      const auto length = static_cast<std::uint16_t>(end - payload);
      std::memcpy(out + 1, &length, sizeof length);
    }
    __atomic_store_n(out, Record::kKind, __ATOMIC_RELEASE);
    return end;
  }

 private:
  static std::uint8_t* put(std::uint8_t* out, u64 value) {
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<std::uint8_t>(value | 0x80);
    *out++ = static_cast<std::uint8_t>(value);
    return out;
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  static std::uint8_t* put(std::uint8_t* out, Enum value) {
    return put(out, static_cast<u64>(value));
  }

  template <class Number>
  static std::uint8_t* put(std::uint8_t* out, const std::optional<Number>& value) {
    return put(out, value ? u64{*value} + 1 : u64{0});
  }

  static std::uint8_t* put(std::uint8_t* out, Text text) {
    const std::size_t length = std::min(text.size(), kMaxTextBytes);
    out = put(out, u64{length});
    if (length != 0) std::memcpy(out, text.data(), length);
    return out + length;
  }

  template <int Sort>
  std::uint8_t* put(std::uint8_t* out, DeltaCoded<Sort> address) {
    const u64 delta = address.value - previous_[Sort];
    previous_[Sort] = address.value;
    return put(out, (delta << 1) ^ (0 - (delta >> 63)));
  }

  std::array<u64, 2> previous_ = {};
};

}  // namespace pinscope::format
