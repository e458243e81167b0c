#pragma once

#include <string>

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

// The document that docs/report.schema.json describes. Bytes that are not UTF-8 are replaced.
std::string to_json(const Report& report);

}  // namespace pinscope::analyzer
