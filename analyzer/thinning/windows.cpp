#include "analyzer/thinning/windows.h"

#include <algorithm>

#include "analyzer/history/witness.h"

namespace pinscope::analyzer {
namespace {

// The ledger's changes stand for the trace's bytes, so windows are measured in those.
class Pace : public Witness {
 public:
  void clock_moved(const Instant& now) override {
    constexpr Tick kTicksApart = 1024;
    if (now.tick >= marks_.back().tick + kTicksApart) marks_.push_back(now);
  }
  void events_ended(Tick last) override { last_ = last; }

  Tick last() const { return last_; }

  TimeWindow around(Tick tick, Tick reach) const {
    const auto first =
        std::ranges::lower_bound(marks_, tick - std::min(tick, reach), {}, &Instant::tick);
    const auto last = std::ranges::lower_bound(marks_, tick + reach, {}, &Instant::tick);
    return {first == marks_.begin() ? 0 : std::prev(first)->time,
            last == marks_.end() ? UINT64_MAX : last->time};
  }

 private:
  std::vector<Instant> marks_ = {{}};
  Tick last_ = 0;
};

// Each gets a window.
std::vector<Tick> main_peaks(const Job& job) {
  std::array<const Account*, kSpaceCount> fullest = {};
  for (const Memory& memory : job.memories) {
    const Account& account = job.ledger[memory.account];
    const Account*& best = fullest[index(memory.space)];
    if (best == nullptr || account.peaks.allocated > best->peaks.allocated) best = &account;
  }
  std::vector<Tick> ticks = {0};
  for (const Account* account : fullest) {
    if (account != nullptr) ticks.push_back(account->peak_tick);
  }
  if (!job.failures.empty()) ticks.push_back(job.failures.back().tick);
  return ticks;
}

// Of these, only what was live stays.
std::vector<Tick> other_peaks(const Job& job) {
  constexpr std::size_t kMostProcesses = 64;
  std::vector<Tick> ticks;
  const auto add = [&](AccountId id) {
    const Account& account = job.ledger[id];
    ticks.insert(ticks.end(),
                 {account.peak_tick, account.requested_peak_tick, account.reserved_peak_tick});
  };
  for (const Memory& memory : job.memories) add(memory.account);
  std::size_t processes = 0;
  for (const Process& process : job.processes) {
    if (process.worker_of || process.blocks == 0 || ++processes > kMostProcesses) continue;
    for (const MemoryShare& share : process.memories) add(share.accounts[kProcess]);
  }
  for (const Failure& failure : job.failures) ticks.push_back(failure.tick);
  return ticks;
}

}  // namespace

ThinningPlan plan_thinning(const format::Trace& trace, double share) {
  // Streams are read one after another, so the latest events of some are not known.
  constexpr Microseconds kUnsettled = 250'000;
  constexpr double kShareOfTheLatest = 0.7;
  Pace pace;
  const Job job = replay(trace, {.witness = &pace});
  const double ticks = share * static_cast<double>(pace.last());

  const TimeWindow latest = pace.around(pace.last(), static_cast<Tick>(ticks * kShareOfTheLatest));
  const Microseconds settled = job.run.duration - std::min(job.run.duration, kUnsettled);
  std::vector<TimeWindow> windows = {{std::min(latest.first, settled), UINT64_MAX}};
  const std::vector<Tick> peaks = main_peaks(job);
  const auto reach = static_cast<Tick>(ticks * (1 - kShareOfTheLatest)) / (2 * peaks.size());
  for (const Tick peak : peaks) windows.push_back(pace.around(peak, reach));
  for (const Tick peak : other_peaks(job)) windows.push_back(pace.around(peak, 1));
  for (const Process& process : job.processes) {
    const Microseconds saved = process.saved.peak_moment().time;
    windows.push_back({saved, saved});
  }
  const auto& moments = job.history.host_moments;
  if (const auto fullest = std::ranges::max_element(moments, {}, &HostMoment::pss);
      fullest != moments.end()) {
    windows.push_back({fullest->time, fullest->time});
  }

  ThinningPlan plan = {.ends = std::vector<Microseconds>(trace.streams.size(), UINT64_MAX)};
  std::ranges::sort(windows, {}, &TimeWindow::first);
  for (const TimeWindow& window : windows) {
    if (plan.windows.empty() || window.first > plan.windows.back().last)
      plan.windows.push_back(window);
    plan.windows.back().last = std::max(plan.windows.back().last, window.last);
  }
  for (const Process& process : job.processes) {
    if (process.stream) plan.ends[*process.stream] = process.ended.time;
  }
  return plan;
}

}  // namespace pinscope::analyzer
