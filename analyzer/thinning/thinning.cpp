#include "analyzer/thinning/thinning.h"

#include <algorithm>
#include <ranges>

#include "analyzer/thinning/follower.h"
#include "analyzer/thinning/windows.h"
#include "format/compaction.h"
#include "format/trace_merge.h"

namespace pinscope::analyzer {
namespace {

using thinning::SequenceRange;

// Tells the follower of windows and ends, between the events.
class Guide {
 public:
  Guide(const ThinningPlan& plan, thinning::Follower& follower)
      : windows_(plan.windows), follower_(follower), unread_(plan.ends.size()) {
    for (std::size_t stream = 0; stream < plan.ends.size(); ++stream)
      ends_.emplace(plan.ends[stream], stream);
  }

  void begin(std::size_t stream, Microseconds time) {
    advance_to(time);
    follower_.begin(stream);
  }
  void event(std::size_t stream, Microseconds time, const format::Event& event) {
    advance_to(time);
    unread_[stream] = event.sequence + 1;
    follower_.follow(stream, event);
  }
  void end(std::size_t /*stream*/, Microseconds /*time*/) {}
  void progress(double /*fraction*/) {}

  // A running process has gone on meanwhile.
  std::uint64_t first_unread(std::size_t stream) const { return unread_[stream]; }

 private:
  void advance_to(Microseconds time) {
    for (;;) {
      const TimeWindow& window = windows_.front();
      if (follower_.lives().is_in_window) {
        if (time <= window.last) return;
        follower_.leave_window();
        windows_ = windows_.subspan(1);
        continue;
      }
      for (; !ends_.empty() && ends_.begin()->first < std::min(time, window.first);
           ends_.erase(ends_.begin())) {
        follower_.end_process(ends_.begin()->second);
      }
      if (time < window.first) return;
      follower_.enter_window();
    }
  }

  std::span<const TimeWindow> windows_;
  thinning::Follower& follower_;
  std::multimap<Microseconds, std::size_t> ends_;
  std::vector<std::uint64_t> unread_;
};

class StreamFilter {
 public:
  StreamFilter(std::vector<SequenceRange> staying, const std::deque<thinning::Cut>& cuts) {
    std::ranges::sort(staying, {}, &SequenceRange::first);
    for (const SequenceRange& range : staying) {
      if (staying_.empty() || range.first > staying_.back().last) staying_.push_back(range);
      staying_.back().last = std::max(staying_.back().last, range.last);
    }
    for (const thinning::Cut& cut : cuts) summarise(cut);
  }

  void operator()(const format::Event& event, const format::WriteEvent& write) {
    for (; !summaries_.empty() && summaries_.begin()->first <= event.sequence;
         summaries_.erase(summaries_.begin())) {
      write({summaries_.begin()->first, event.time_us, event.thread, summaries_.begin()->second});
    }
    while (staying_[next_].last < event.sequence) ++next_;
    if (staying_[next_].first <= event.sequence) write(event);
  }

 private:
  // Each takes the place of one of the last events that go.
  void summarise(const thinning::Cut& cut) {
    auto counts = cut.omitted;
    std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
    if (counts.empty()) counts[{format::Omission::time, 0}] = 0;
    std::uint64_t after = cut.sequences.last + 1;
    for (const auto& [key, count] : counts) {
      for (;;) {
        if (after <= cut.sequences.first) return;
        const auto range = std::ranges::lower_bound(staying_, after - 1, {}, &SequenceRange::last);
        if (range->first >= after) break;
        after = range->first;
      }
      summaries_[--after] = {key.first, key.second, count, cut.last_time - cut.first_time};
    }
  }

  std::vector<SequenceRange> staying_;  // the last has no end
  std::size_t next_ = 0;
  std::map<std::uint64_t, format::Omitted> summaries_;
};

}  // namespace

void thin_trace(const format::Trace& trace, double share) {
  const ThinningPlan plan = plan_thinning(trace, share);
  thinning::Follower follower(trace);
  Guide guide(plan, follower);
  format::merge_streams(trace, guide);
  follower.finish();
  for (std::size_t i = 0; i < trace.streams.size(); ++i) {
    const format::StreamIndex& stream = trace.streams[i];
    std::vector<SequenceRange> staying = follower.lives().take_staying(i);
    if (staying.empty() && follower[i].has_ended && stream.header().compacted != 0) {
      std::filesystem::remove(stream.path());
    } else if (!follower[i].cuts.empty()) {
      staying.push_back({guide.first_unread(i), UINT64_MAX});
      format::compact(stream, {stream.header().compacted == 0,
                               StreamFilter(std::move(staying), follower[i].cuts)});
    }
  }
}

}  // namespace pinscope::analyzer
