// Reading objects of other libraries by offset.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

namespace pinscope::tracer {

inline std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

inline const void* offset_by(const void* object, std::ptrdiff_t offset) {
  return static_cast<const char*>(object) + offset;
}

template <class Field = const void*>
Field field_at(const void* object, std::ptrdiff_t offset) {
  Field field;
  std::memcpy(static_cast<void*>(&field), offset_by(object, offset), sizeof(Field));
  return field;
}

// Whether [object, object + bytes) can be read without a fault. It costs system calls, so it is for
// checking a layout, not for each event. At most a page.
inline bool is_readable(const void* object, std::size_t bytes = 8) {
  // The kernel copies the mask in before it rejects the invalid first argument.
  const auto probe = [](const void* word) {
    return syscall(SYS_rt_sigprocmask, -1, word, nullptr, 8) == -1 && errno == EINVAL;
  };
  return object != nullptr && probe(object) &&
         (bytes <= 8 || probe(offset_by(object, static_cast<std::ptrdiff_t>(bytes) - 8)));
}

// Whether a string that may not be one holds `part` within its first 128 bytes.
inline bool readable_text_contains(const char* text, const char* part) {
  constexpr std::size_t kLimit = 128;
  std::size_t length = 0;
  for (; length < kLimit; ++length) {
    const bool new_page = length == 0 || address_of(text + length) % 4096 == 0;
    const auto* word = reinterpret_cast<const void*>(address_of(text + length) & ~std::uint64_t{7});
    if (new_page && !is_readable(word)) return false;
    if (text[length] == '\0') break;
  }
  return memmem(text, length, part, std::strlen(part)) != nullptr;
}

}  // namespace pinscope::tracer
