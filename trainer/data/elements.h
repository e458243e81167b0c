#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pinscope::trainer {

inline constexpr int kLastElement = 118;

// From a symbol in any case, or from the number itself. ASE's dummy atom X is 0.
std::optional<std::uint8_t> atomic_number(std::string_view text);
std::string_view symbol_of(std::uint8_t number);

}  // namespace pinscope::trainer
