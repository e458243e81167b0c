#pragma once

#include "trainer/config/config.h"
#include "trainer/data/source.h"

namespace pinscope::trainer {

// The structure with those of its labels that it has. Throws InputError, which starts with `where`.
Structure labelled(Record record, const LabelKeys& keys, const std::string& where);

bool is_left_out(const std::string& key);

}  // namespace pinscope::trainer
