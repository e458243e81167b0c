// A diagnosis: what happened, where, and what to change.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/table/rows.h"

namespace pinscope::analyzer {

struct SourceLocation {
  std::string file;
  std::uint32_t line = 0;
  std::string text;  // empty if the trace does not have it
};

enum class Severity : std::uint8_t { info, warning, error };
inline constexpr std::array<std::string_view, 3> kSeverityNames = {"info", "warning", "error"};

enum class FindingId : std::uint8_t {
#define FINDING(name, ...) name,
#include "analyzer/findings/registry.def"
#undef FINDING
};

struct FindingTraits {
  std::string_view name;
  bool is_a_limit = false;  // that was reached, because of what other findings are about
  bool is_in_snapshots = false;
  bool fills_memory = true;       // with its bytes
  bool is_of_whole_step = false;  // so it is sought in the further run of a job that ran out
  bool is_a_fault = false;        // which is to be mended before anything is traded for memory
};

inline constexpr std::array kFindings = {
#define FINDING(id, ...) FindingTraits{.name = __VA_ARGS__},
#include "analyzer/findings/registry.def"
#undef FINDING
};

constexpr const FindingTraits& traits_of(FindingId id) { return kFindings[index(id)]; }
constexpr std::string_view name_of(FindingId id) { return traits_of(id).name; }

// What a fix is predicted to do to one quantity.
struct Effect {
  std::string what;  // a space, "host", "descriptors" or "time"
  double before = 0;
  double after = 0;
  enum Unit : std::uint8_t { bytes, seconds, count } unit = bytes;
  std::optional<Space> space;  // whose peak it is, as predicted
};

inline constexpr std::array<std::string_view, 3> kUnitNames = {"bytes", "seconds", "count"};

struct Fix {
  std::string change;
  std::vector<Effect> effects;  // none where the trace cannot tell
  std::string remark;
  std::string whatif;  // the KEY=VALUE that predicts it, or several with spaces between them
  std::optional<bool> is_enough;  // to make a job fit that ran out of memory, if that is known
};

struct Finding {
  FindingId id = {};
  Severity severity = Severity::warning;
  std::optional<Space> space;
  std::optional<std::uint32_t> rank;
  Bytes bytes = 0;
  std::optional<double> seconds;
  std::string message;
  std::optional<SourceLocation> where;
  std::optional<SourceLocation> library_line;  // that the user's line had called
  std::string kept_by;
  std::vector<std::string> evidence;
  std::vector<std::string> hints;  // which join the evidence, unless a fault explains it all
  std::vector<Fix> fixes;
  bool grows_without_end = false;  // as far as the trace shows, and is most of its memory's peak

  // Another finding with the same cause, as part of which this one is shown.
  std::optional<FindingId> shown_with;

  // Where a timeline shows it. With no tick, that is its space's peak or its loader's longest wait.
  Tick tick = 0;
  LoaderId loader = LoaderId::none;
  bool is_about_processes = false;  // so their samples show it, and no space does
};

// "pinned 9.00 GiB -> 5.00 GiB"
std::string in_words(const Effect& effect);
// All of them, and the remark. It may be empty.
std::string effects_in_words(const Fix& fix);
// With "not enough: " before it, where that is known.
std::string change_in_words(const Fix& fix);
// "prefetch_factor=1: pinned 9.00 GiB -> 5.00 GiB"
std::string in_words(const Fix& fix);

}  // namespace pinscope::analyzer
