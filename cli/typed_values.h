// Values as people type them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "text/words.h"

namespace pinscope::cli {

// "40GiB", "40 GB", "40g", "1.5GiB" or plain bytes, in any case. KB, MB, GB and TB are powers of
// 1000; KiB and a bare K and so on are powers of 1024. Throws UserError.
std::uint64_t parse_size(std::string_view text);

// The candidate that `typed` is most likely a slip for, if any is close.
std::optional<std::string> nearest(std::string_view typed, std::span<const std::string> candidates);

// The place of `typed` among the names, in any case and with - or _. Throws UserError, which says
// that it is not a `kind` and gives the nearest.
std::size_t one_of(std::string_view typed, std::span<const std::string> names,
                   std::string_view kind);

// "KEY=VALUE" or "KEY", without spaces around either.
std::pair<std::string, std::optional<std::string>> split_pair(std::string_view text);

std::string_view trimmed(std::string_view text);

}  // namespace pinscope::cli
