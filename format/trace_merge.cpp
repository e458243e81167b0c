#include "format/trace_merge.h"

#include <map>

namespace pinscope::format {

std::vector<std::int64_t> clock_offsets(const Trace& trace) {
  // A host's first stream anchors it, so that a wall clock that is set later reorders nothing.
  std::map<std::string, const StreamHeader*> anchors;
  for (const StreamIndex& stream : trace.streams) {
    const StreamHeader*& anchor = anchors[stream.host()];
    if (anchor == nullptr || stream.header().monotonic_us < anchor->monotonic_us) {
      anchor = &stream.header();
    }
  }
  u64 start_us = UINT64_MAX;
  for (const auto& [host, anchor] : anchors) start_us = std::min(start_us, anchor->realtime_us);

  std::vector<std::int64_t> offsets;
  offsets.reserve(trace.streams.size());
  for (const StreamIndex& stream : trace.streams) {
    const StreamHeader& anchor = *anchors[stream.host()];
    offsets.push_back(
        static_cast<std::int64_t>(anchor.realtime_us - start_us - anchor.monotonic_us));
  }
  return offsets;
}

}  // namespace pinscope::format
