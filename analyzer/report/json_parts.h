// The pieces of the report's JSON that other documents share.
#pragma once

#include <nlohmann/json.hpp>

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

using Json = nlohmann::ordered_json;

inline constexpr int kSchema = 1;

// An unknown value is null.
template <class Value>
Json known(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}
inline Json known(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const MemoryReport& memory);

// Bytes that are not UTF-8 are replaced.
inline std::string text_of(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace pinscope::analyzer
