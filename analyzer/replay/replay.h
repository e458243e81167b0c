#pragma once

#include <functional>
#include <memory>

#include "analyzer/replay/job.h"
#include "format/trace_folder.h"

namespace pinscope::analyzer {

using Progress = std::function<void(double fraction)>;

struct ReplayOptions {
  Progress progress;
  Keep keep = Keep::windows;
  Witness* witness = nullptr;
};

// Plays every event of the trace through the ledger. Throws format::TraceError at damage.
Job replay(const format::Trace& trace, const ReplayOptions& options = {});

// Plays a trace as it is written, each event once.
class LiveReplay {
 public:
  explicit LiveReplay(const std::filesystem::path& folder);
  ~LiveReplay();

  // Up to a moment ago. Throws format::TraceError.
  void catch_up(const Progress& progress = {});

  // Its ledger has what is live now, with the roles that are known so far.
  const Job& job() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace pinscope::analyzer
