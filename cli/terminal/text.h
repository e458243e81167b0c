// Small pieces of text for a terminal.
#pragma once

#include <cstdint>
#include <string>

#include "analyzer/model/quantities.h"
#include "text/printable.h"
#include "text/shell.h"

namespace pinscope::cli {

// Of printable text, in terminal columns.
std::size_t width_of(std::string_view text);
std::string cut_to(std::string_view text, std::size_t width);

using analyzer::counted;
using analyzer::human_bytes;
using analyzer::human_seconds;
using analyzer::percent;

}  // namespace pinscope::cli
