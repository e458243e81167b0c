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
  for (const auto& [host, anchor] : anchors) start_us = std::min(start_us, common_time_us(*anchor));

  std::vector<std::int64_t> offsets;
  offsets.reserve(trace.streams.size());
  for (const StreamIndex& stream : trace.streams) {
    const StreamHeader& anchor = *anchors[stream.host()];
    offsets.push_back(
        static_cast<std::int64_t>(common_time_us(anchor) - start_us - anchor.monotonic_us));
  }
  return offsets;
}

void reopen_trace(Trace& trace, const std::filesystem::path& folder,
                  const std::vector<StreamPlace>& places) {
  std::map<std::filesystem::path, std::size_t> known;
  for (std::size_t i = 0; i < trace.streams.size(); ++i) known[trace.streams[i].path()] = i;
  trace.headerless_streams = 0;
  for (const std::filesystem::path& path : stream_paths(folder)) {
    const auto old = known.extract(path);
    if (old && old.mapped() < places.size() && places[old.mapped()].has_ended) continue;
    std::optional<StreamIndex> stream = StreamIndex::open(path);
    if (!stream) {
      ++trace.headerless_streams;
    } else if (old) {
      trace.streams[old.mapped()] = std::move(*stream);
    } else {
      trace.streams.push_back(std::move(*stream));
    }
  }
  // The stream of a process that has ended can be thinned away.
  std::erase_if(known, [&](auto& entry) {
    return entry.second < places.size() && places[entry.second].has_ended;
  });
  if (!known.empty()) throw TraceError(folder.string() + " was replaced while it was being read");
}

}  // namespace pinscope::format
