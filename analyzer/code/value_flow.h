// What a Python file does with the value that one of its lines reads, going by its text alone.
#pragma once

#include <span>
#include <string>

#include "format/records.h"

namespace pinscope::analyzer {

// `at` counts from 0.
format::Flow flow_from(std::span<const std::string> lines, std::size_t at);

}  // namespace pinscope::analyzer
