// Values as people type them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace pinscope::cli {

// "40GiB", "40 GB", "40g", "1.5GiB" or plain bytes, in any case. KB, MB, GB and TB are powers of
// 1000; KiB and a bare K and so on are powers of 1024. Throws UserError.
std::uint64_t parse_size(std::string_view text);

// The candidate that `typed` is most likely a slip for, if any is close.
std::optional<std::string> nearest(std::string_view typed, std::span<const std::string> candidates);

std::string lower_case(std::string_view text);

}  // namespace pinscope::cli
