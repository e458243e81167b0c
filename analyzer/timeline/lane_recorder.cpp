#include "analyzer/timeline/lane_recorder.h"

#include <fmt/format.h>

namespace pinscope::analyzer::timeline {
namespace {

bool ends_a_step(StepSign sign) { return StepCounts{}.current_step(sign) == 1; }

}  // namespace

void LaneRecorder::enter_phase(ProcessId process, Phase phase, Nanoseconds time) {
  ProcessLanes& lanes = processes_[process];
  // An optimizer shows itself only once it allocates or ends, and began when backward was done.
  const bool began_unseen = phase == Phase::optimizer && lanes.phase == Phase::unknown &&
                            lanes.phase_before == Phase::backward;
  if (lanes.phase != Phase::unknown)
    lanes.phases.add(file_, {lanes.since, time, static_cast<Activity>(lanes.phase)});
  if (!began_unseen) lanes.since = time;
  lanes.phase_before = std::exchange(lanes.phase, phase);
  if (phase != Phase::setup && phase != Phase::unknown && !lanes.loop_began)
    lanes.loop_began = time;
  if (phase == Phase::forward || phase == Phase::backward) lanes.last_pass = time;
}

void LaneRecorder::count_step(ProcessId process, StepSign sign, std::uint64_t number,
                              Nanoseconds time) {
  ProcessLanes& lanes = processes_[process];
  StepLane& steps = lanes.steps[index(sign)];
  if (ends_a_step(sign)) {
    const Nanoseconds begin = steps.last_sign.value_or(lanes.loop_began.value_or(lanes.since));
    steps.spans.add(file_, {begin, time, Activity::step, number});
  } else if (steps.last_sign) {
    steps.spans.add(file_, {*steps.last_sign, time, Activity::step, steps.count});
  }
  steps.last_sign = time;
  steps.count = number;
}

void LaneRecorder::end_process(ProcessId process, Nanoseconds time, Nanoseconds last_block) {
  if (!processes_.contains(process)) return;
  ProcessLanes& lanes = processes_[process];
  // Only a job that is cut short ends in the middle of a pass.
  const bool is_in_backward = lanes.phase == Phase::backward;
  // Nothing marks the end of these two, and shutting down takes Python a second.
  if (lanes.phase == Phase::forward || lanes.phase == Phase::setup)
    time = std::min(time, std::max(last_block, lanes.since));
  enter_phase(process, Phase::unknown, time);
  for (std::size_t i = 0; i < kStepSignCount; ++i) {
    const auto sign = static_cast<StepSign>(i);
    const StepLane& steps = lanes.steps[i];
    if (steps.last_sign && (!ends_a_step(sign) || is_in_backward))
      count_step(process, sign, steps.count + 1, time);
  }
}

void LaneRecorder::add_batch(const BatchLife& life, Bytes bytes, Bytes pinned_bytes) {
  LoaderLanes& lanes = loaders_[life.slot.loader];
  SpanWriter& slot = lanes.slots[{life.slot.worker, life.slot.slot}];
  const auto nanoseconds = [](Microseconds time) { return static_cast<Nanoseconds>(time) * 1000; };
  Span span = {
      nanoseconds(life.dispatched.time), 0, Activity::dispatched, life.number, bytes, pinned_bytes};
  for (const auto& [time, next] : {std::pair{life.fetch_begin, Activity::fetch},
                                   {life.fetch_end, Activity::queued},
                                   {life.pin_begin, Activity::pinning},
                                   {life.pin_end, Activity::pinned},
                                   {life.taken_out.time, Activity::in_use}}) {
    if (time == 0) continue;
    span.end = nanoseconds(time);
    slot.add(file_, span);
    span.begin = span.end;
    span.activity = next;
  }
  if (!life.is_delivered) return;
  end_use(life.slot.loader, life.wait_begin != 0 ? nanoseconds(life.wait_begin) : span.begin);
  lanes.used = span;
}

void LaneRecorder::add_wait(LoaderId loader, Nanoseconds begin, Nanoseconds end) {
  LoaderLanes& lanes = loaders_[loader];
  if (lanes.used && lanes.used->begin < begin) end_use(loader, begin);
  const Span wait = {begin, end, Activity::waiting};
  lanes.waits.add(file_, wait);
  if (end - begin > lanes.longest_wait.end - lanes.longest_wait.begin) lanes.longest_wait = wait;
}

void LaneRecorder::end_use(LoaderId loader, Nanoseconds time) {
  LoaderLanes& lanes = loaders_[loader];
  if (!lanes.used) return;
  lanes.used->end = time;
  lanes.in_use.add(file_, *std::exchange(lanes.used, std::nullopt));
}

std::vector<RecordedLane> LaneRecorder::finish(const Job& job,
                                               const std::map<ProcessId, std::string>& owners) {
  std::vector<RecordedLane> all;
  const auto add = [&](Lane lane, SpanWriter& spans) {
    std::vector<SpanChunk> chunks = spans.finish(file_);
    if (!chunks.empty()) all.push_back({std::move(lane), std::move(chunks)});
  };
  for (auto& [id, lanes] : processes_) {
    if (!owners.contains(id)) continue;
    if (const std::optional<StepSign> sign = job[id].steps.best_sign())
      add({LaneKind::steps, "steps", id}, lanes.steps[index(*sign)].spans);
    add({LaneKind::phases, "phases", id}, lanes.phases);
  }
  for (auto& [id, lanes] : loaders_) {
    const ProcessId owner = job[id].process;
    for (auto& [slot, spans] : lanes.slots) {
      const std::string name = slot.first == SlotAddress::kNone
                                   ? "no worker"
                                   : fmt::format("worker {}, slot {}", slot.first, slot.second);
      add({LaneKind::slot, name, owner, id}, spans);
    }
    add({LaneKind::in_use, "in use", owner, id}, lanes.in_use);
    add({LaneKind::waits, "the loop waits", owner, id}, lanes.waits);
  }
  return all;
}

}  // namespace pinscope::analyzer::timeline
