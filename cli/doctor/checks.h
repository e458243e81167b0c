// Holds the report of the probe's trace against what the probe itself wrote down.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analyzer/report/report.h"

namespace pinscope::cli {

enum class Verdict : std::uint8_t { works, fails, not_applicable };

struct HookCheck {
  std::string hook;
  std::string gives;
  Verdict verdict = Verdict::works;
  std::string detail;
};

std::vector<HookCheck> check_hooks(const analyzer::Report& report, const nlohmann::json& expected);

}  // namespace pinscope::cli
