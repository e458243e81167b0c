// One structure of an extended XYZ file, as text.
#pragma once

#include "trainer/data/source.h"

namespace pinscope::trainer {

// `text` has the line of keys, which is line `line` of `file`, and then one line for each atom.
// Throws InputError.
Record parse_xyz_frame(std::string_view text, const std::string& file, std::int64_t line);

// With its count, and with every digit of its numbers.
std::string format_xyz_frame(const Structure& structure);

}  // namespace pinscope::trainer
