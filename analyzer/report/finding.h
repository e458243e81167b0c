// A diagnosis: what happened, where, and what to change.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/ledger/block.h"

namespace pinscope::analyzer {

struct SourceLocation {
  std::string file;
  std::uint32_t line = 0;
  std::string text;  // empty if the trace does not have it
};

enum class Severity : std::uint8_t { info, warning, error };
inline constexpr std::array<std::string_view, 3> kSeverityNames = {"info", "warning", "error"};

inline constexpr std::array<std::string_view, 25> kFindingIds = {"device-oom",
                                                                 "host-limit",
                                                                 "shm-limit",
                                                                 "fd-limit",
                                                                 "gpu-unused",
                                                                 "loader-starved",
                                                                 "worker-restart",
                                                                 "graph-retained",
                                                                 "graph-without-backward",
                                                                 "reference-cycle",
                                                                 "batches-retained",
                                                                 "steady-growth",
                                                                 "pinned-rounding",
                                                                 "prefetch-memory",
                                                                 "pinned-cache-idle",
                                                                 "pinning-ineffective",
                                                                 "worker-copy-on-write",
                                                                 "fragmentation",
                                                                 "saved-tensors-dominate",
                                                                 "optimizer-peak",
                                                                 "ddp-bucket-copy",
                                                                 "replicated-state",
                                                                 "foreign-device",
                                                                 "rank-imbalance",
                                                                 "data-parallel"};

// What a fix is predicted to do to one quantity.
struct Effect {
  std::string what;  // a space, "host", "descriptors" or "time"
  double before = 0;
  double after = 0;
  enum Unit : std::uint8_t { bytes, seconds, count } unit = bytes;
};

struct Fix {
  std::string change;
  std::vector<Effect> effects;  // none where the trace cannot tell
  std::string remark;
  std::string whatif;  // the KEY=VALUE that predicts it, if there is one
};

struct Finding {
  std::string_view id;
  Severity severity = Severity::warning;
  std::optional<Space> space;
  std::optional<std::uint32_t> rank;
  Bytes bytes = 0;
  std::optional<double> seconds;
  std::string message;
  std::optional<SourceLocation> where;
  std::vector<std::string> evidence;
  std::vector<Fix> fixes;

  // Another finding with the same cause, as part of which this one is shown.
  std::string_view shown_with;

  // Where a timeline shows it. With no tick, that is its space's peak or its loader's longest wait.
  Tick tick = 0;
  LoaderId loader = LoaderId::none;
};

// "pinned 9.00 GiB -> 5.00 GiB"
std::string in_words(const Effect& effect);
// All of them, and the remark. It may be empty.
std::string effects_in_words(const Fix& fix);

}  // namespace pinscope::analyzer
