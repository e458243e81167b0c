// Steps: their count, their totals, and what stands for them where a trace was thinned.

#include "analyzer/replay/handlers.h"

namespace pinscope::analyzer {
namespace {

using format::Omission;
using StepsByObject = std::unordered_map<std::uint64_t, std::uint64_t>;

constexpr std::size_t kMaxStepObjects = 4096;
constexpr std::array<Omission, kStepSignCount> kOmissionOfSign = {
    Omission::marks, Omission::optimizer_steps, Omission::backward_passes, Omission::model_calls,
    Omission::batches};

std::optional<StepSign> sign_of(Omission what) {
  const auto* known = std::ranges::find(kOmissionOfSign, what);
  if (known == kOmissionOfSign.end()) return std::nullopt;
  return static_cast<StepSign>(known - kOmissionOfSign.begin());
}

StepsByObject* objects_of(ProcessState& state, StepSign sign) {
  if (sign == StepSign::optimizer) return &state.optimizer_steps;
  return sign == StepSign::model_call ? &state.model_calls : nullptr;
}

// With several optimizers, models or loaders, the busiest one counts the steps. `total_after` is
// given that object's count so far.
void count_steps_of(const Where& where, StepSign sign, std::uint64_t object, bool catches_up,
                    const auto& total_after) {
  ProcessState& state = where.state;
  if (StepsByObject* counts = objects_of(state, sign)) {
    // An optimizer that comes after the first steps, as for the next fold, goes on from them.
    if (const std::uint64_t so_far = where.process.steps[sign];
        sign == StepSign::optimizer && so_far >= 2 && counts->size() < kMaxStepObjects)
      counts->try_emplace(object, so_far);
    if (counts->size() < kMaxStepObjects || counts->contains(object))
      count_steps(where, sign, (*counts)[object] = total_after((*counts)[object]), catches_up);
  } else if (sign != StepSign::batch) {
    count_steps(where, sign, total_after(where.process.steps[sign]), catches_up);
  } else if (state.loader_identities.contains(object)) {
    Loader& loader = where.replay.loader(state.loader_identities[object]);
    loader.omitted_batches = total_after(loader.batches + loader.omitted_batches) - loader.batches;
    count_steps(where, sign, loader.batches + loader.omitted_batches, catches_up);
  }
}

// A model that is called on its own for a while, as the next of an ensemble is, goes on from the
// calls so far.
void count_model_call(const Where& where, std::uint64_t model) {
  constexpr std::uint64_t kCallsToTakeOver = 3;
  ProcessState& state = where.state;
  if (std::exchange(state.last_model, model) != model) state.calls_in_a_row = 0;
  const bool takes_over = ++state.calls_in_a_row == kCallsToTakeOver;
  const std::uint64_t so_far = where.process.steps[StepSign::model_call];
  count_steps_of(where, StepSign::model_call, model, false, [&](std::uint64_t total) {
    return takes_over && total < so_far ? so_far + kCallsToTakeOver : total + 1;
  });
}

format::StepLevel level_of(const Job& job, const MemoryShare& share, Bytes peak) {
  return {traits_of(job[share.memory].space).allocator, share.device.value_or(0), peak,
          share.account.now.allocated, share.account.now.held()};
}

void write_totals(const Where& where, const StepMark& mark) {
  Provenance* provenance = where.replay.provenance;
  const bool is_thinned = provenance != nullptr && !provenance->is_in_window();
  // Until the next step that keeps its totals, the peaks add up.
  if (is_thinned && mark.number % provenance->step_stride != 0) return;
  for (std::size_t i = 0; i < where.process.memories.size(); ++i) {
    format::StepLevel level =
        level_of(where.job(), where.process.memories[i],
                 std::exchange(where.state.step_peaks[i][index(mark.sign)], 0));
    const auto recorded = where.state.recorded_levels.extract(i);
    if (recorded) {
      level.allocated = recorded.mapped().allocated;
      level.reserved = recorded.mapped().reserved;
    }
    where.ledger().log(StepTotals{mark, static_cast<std::uint16_t>(i), !recorded.empty(),
                                  level.peak_allocated, level.allocated, level.reserved},
                       Detail::lifetimes);
    if (is_thinned) provenance->summarise(provenance->event, Remains::before, level);
  }
  if (is_thinned) {
    provenance->summarise(provenance->event, Remains::after,
                          format::Counted{kOmissionOfSign[index(mark.sign)], {}, mark.number});
  }
}

}  // namespace

void count_steps(const Where& where, StepSign sign, std::uint64_t count, bool catches_up) {
  Process& process = where.process;
  if (count <= process.steps[sign]) return;
  const bool is_first = std::exchange(process.steps[sign], count) == 0;
  const StepMark mark = {0, count, process.id, sign};
  where.ledger().log(mark, Detail::lifetimes);
  where.state.step_peaks.resize(process.memories.size());
  for (std::size_t i = 0; i < process.memories.size(); ++i) {
    MemoryShare& share = process.memories[i];
    for (Bytes& peak : where.state.step_peaks[i]) peak = std::max(peak, share.recent_peak);
    share.recent_peak = share.account.now.allocated;
  }
  if (process.steps.best_sign() != sign) return;
  if (is_first) process.second_step_at = 0;
  if (count >= 2 && process.second_step_at == 0) process.second_step_at = where.replay.time;
  process.last_step_at = where.replay.time;
  let_gpu_catch_up(where.state);
  if (process.activity && is_first) process.activity->restart(where.replay.time * 1000);
  if (!process.worker_of && (!catches_up || !where.state.recorded_levels.empty()))
    write_totals(where, mark);
}

// After the last of its events that may go: how long that lasted, and its counts by then.
void summarise_thinned(ReplayState& replay, ProcessState& state) {
  constexpr std::size_t kBusiestObjects = 8;
  const std::optional<EventId> last = std::exchange(state.last_thinned_event, std::nullopt);
  if (!last) return;
  const auto add = [&](const Remains::Summary& record) {
    replay.provenance->summarise(*last, Remains::after, record);
  };
  const Process& process = replay.process(state.id);
  for (std::size_t i = 0; i < kStepSignCount; ++i) {
    std::vector<std::pair<std::uint64_t, std::optional<std::uint64_t>>> totals;
    if (const StepsByObject* counts = objects_of(state, static_cast<StepSign>(i))) {
      for (const auto& [object, total] : *counts) totals.emplace_back(total, object);
      std::ranges::sort(totals, std::greater{});
      totals.resize(std::min(totals.size(), kBusiestObjects));
    } else if (static_cast<StepSign>(i) == StepSign::batch) {
      for (const auto& [identity, id] : state.loader_identities)
        totals.emplace_back(replay.job[id].batches + replay.job[id].omitted_batches, identity);
    } else if (process.steps.counts[i] != 0) {
      totals.emplace_back(process.steps.counts[i], std::nullopt);
    }
    for (const auto& [total, object] : totals)
      add(format::Counted{kOmissionOfSign[i], object, total});
  }
  // The step that is under way may have had its peak already.
  const std::optional<StepSign> sign = process.steps.best_sign();
  state.step_peaks.resize(process.memories.size());
  for (std::size_t i = 0; sign && !process.worker_of && i < process.memories.size(); ++i) {
    const MemoryShare& share = process.memories[i];
    add(level_of(replay.job, share,
                 std::max(share.recent_peak, state.step_peaks[i][index(*sign)])));
  }
  // The last window may have ended in a time that was thinned before.
  Microseconds since = replay.thinned_since;
  for (const auto& [begin, end] : replay.job.run.thinned.ends_by_begin()) {
    if (end >= since) since = std::min(since, begin);
  }
  add(format::Omitted{Omission::time, 0, 0,
                      state.last_event_time - std::min(state.last_event_time, since)});
}

void apply(const Where& where, const format::Step& step) {
  const auto count = [&](StepSign sign) {
    count_steps_of(where, sign, step.object, false, [](std::uint64_t total) { return total + 1; });
  };
  where.state.loop_has_begun = true;
  where.thread.has_made_steps |= !where.thread.is_loading;
  if (step.source != format::StepSource::model_call) where.process.thread_error.reset();
  if (step.source == format::StepSource::mark) {
    count(StepSign::mark);
  } else if (step.source == format::StepSource::optimizer) {
    show_phase(where, Phase::optimizer);
    show_phase(where, Phase::unknown);
    count(StepSign::optimizer);
  } else if (step.source == format::StepSource::model_call && !where.thread.is_loading) {
    // Transforms are modules too, and a data set calls them for each sample.
    if (where.state.passes.empty()) show_phase_of_block(where, Phase::forward);
    count_model_call(where, step.object);
  }
}

void apply(const Where& where, const format::Omitted& omitted) {
  apply(where.replay, omitted);
  if (const std::optional<StepSign> sign = sign_of(omitted.what)) {
    count_steps_of(where, *sign, omitted.object, true,
                   [&](std::uint64_t total) { return total + omitted.count; });
  }
  where.process.steps_until_thinned = where.process.steps;
  for (Communicator& communicator : where.process.communicators) {
    for (auto& [operation, traffic] : communicator.operations) traffic.restart();
  }
  where.state.recorded_levels.clear();
  forget_waiting(where.state);
  for (auto& [handle, queues] : where.state.queues) queues.last_wait_end.reset();
}

void apply(const Where& where, const format::Counted& counted) {
  const std::optional<StepSign> sign = sign_of(counted.what);
  if (sign && counted.object) {
    count_steps_of(where, *sign, *counted.object, true,
                   [&](std::uint64_t total) { return std::max(total, counted.total); });
  } else if (sign) {
    count_steps(where, *sign, counted.total, true);
  }
  where.state.recorded_levels.clear();
}

void apply(const Where& where, const format::StepLevel& level) {
  const std::optional<Space> space = space_of(level.allocator);
  if (!space) return;
  Lifetime row = {{.process = where.process.id,
                   .share = share_of(where, *space, level.device),
                   .kind = LifetimeKind::dropped}};
  MemoryShare& share = where.process.memories[row.share];
  share.recent_peak = std::max(share.recent_peak, level.peak_allocated);
  where.state.recorded_levels[row.share] = level;
  const Sizes& kept = share.account.now;
  row.requested = row.allocated =
      level.peak_allocated - std::min(level.peak_allocated, kept.allocated);
  if (has_cache(*space)) row.reserved = level.reserved - std::min(level.reserved, kept.reserved);
  if (where.ledger().detail() == Detail::everything && row.held() != 0)
    where.ledger().remove(where.job(), where.ledger().add(where.job(), row));
}

}  // namespace pinscope::analyzer
