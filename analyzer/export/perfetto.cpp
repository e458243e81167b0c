#include <fmt/format.h>

#include <algorithm>

#include "analyzer/export/export.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/json_parts.h"

namespace pinscope::analyzer {
namespace {

// A long run's counters have this many intervals, each with its peak and its end.
constexpr Microseconds kMostIntervals = 50'000;

// Rounding is in its own place, and reserved bytes in that of `cached`.
using Levels = std::array<std::int64_t, kRoleCount>;

struct Delta {
  Instant when;
  std::array<std::pair<Role, std::int64_t>, 2> parts;
};

std::int64_t allocated_in(const Levels& levels) {
  std::int64_t sum = 0;
  for (std::size_t role = 0; role < index(Role::cached); ++role) sum += levels[role];
  return sum;
}

std::vector<Delta> deltas_of(const Job& job, const Memory& memory,
                             const std::vector<bool>& is_chosen) {
  std::vector<Delta> deltas;
  for (const BlockLife& life : job.history.blocks) {
    if (life.accounts[kWhole] != memory.account || !is_chosen[index(life.process)]) continue;
    const auto bytes = static_cast<std::int64_t>(life.requested);
    const auto padding = static_cast<std::int64_t>(life.allocated - life.requested);
    const Role role = role_of(life.purpose, false);
    const Role saved = role_of(life.purpose, true);
    deltas.push_back({{life.born, life.born_time}, {{{role, bytes}, {Role::rounding, padding}}}});
    // These have no time of their own, and take that of the change before.
    if (life.saved_from != 0 && saved != role) {
      deltas.push_back({{life.saved_from}, {{{role, -bytes}, {saved, bytes}}}});
      deltas.push_back({{life.saved_until}, {{{saved, -bytes}, {role, bytes}}}});
    }
    deltas.push_back({life.died, {{{role, -bytes}, {Role::rounding, -padding}}}});
  }
  for (const SegmentLife& life : job.history.segments) {
    if (life.accounts[kWhole] != memory.account || !is_chosen[index(life.process)]) continue;
    deltas.push_back({life.born, {{{Role::cached, life.bytes}}}});
    deltas.push_back({life.died, {{{Role::cached, -static_cast<std::int64_t>(life.bytes)}}}});
  }
  std::ranges::stable_sort(deltas, {}, [](const Delta& delta) { return delta.when.tick; });
  return deltas;
}

class PerfettoWriter {
 public:
  PerfettoWriter(const Job& job, std::vector<bool> is_chosen)
      : job_(job), is_chosen_(std::move(is_chosen)) {}

  std::string write() && {
    for (const Memory& memory : job_.memories) put_memory(memory);
    const std::vector<ProcessKind> kinds = kinds_of_processes(job_);
    for (const Process& process : job_.processes) {
      if (is_chosen_[index(process.id)] && kinds[index(process.id)] == ProcessKind::main)
        put_process(process);
    }
    for (std::size_t i = 1; i < job_.loaders.size(); ++i) {
      if (is_chosen_[index(job_.loaders[i].process)]) put_loader(static_cast<LoaderId>(i));
    }
    for (std::size_t host = 0; host < job_.hosts.size(); ++host)
      put_host(static_cast<HostId>(host));
    return "{\"displayTimeUnit\": \"ms\", \"traceEvents\": [" + std::move(events_) + "\n]}\n";
  }

 private:
  void put(const Json& event) { (events_ += events_.empty() ? "\n" : ",\n") += text_of(event, -1); }

  // Perfetto groups tracks by process and thread, so each group poses as one.
  int new_group(const std::string& name) {
    put({{"ph", "M"}, {"name", "process_name"}, {"pid", ++last_id_}, {"args", {{"name", name}}}});
    return last_id_;
  }
  int new_track(int group, const std::string& name) {
    put({{"ph", "M"},
         {"name", "thread_name"},
         {"pid", group},
         {"tid", ++last_id_},
         {"args", {{"name", name}}}});
    return last_id_;
  }

  void put_slice(int group, int track, const std::string& name, Microseconds begin,
                 Microseconds end) {
    if (end >= begin)
      put({{"ph", "X"},
           {"name", name},
           {"pid", group},
           {"tid", track},
           {"ts", begin},
           {"dur", end - begin}});
  }

  void put_levels(int group, const std::string& name, double time, const Levels& levels,
                  Levels& shown) {
    Json values = Json::object();
    for (std::size_t role = 0; role < kRoleCount; ++role) {
      if (levels[role] != shown[role])
        values[role == index(Role::cached) ? "reserved" : name_of(static_cast<Role>(role))] =
            levels[role];
    }
    if (allocated_in(levels) != allocated_in(shown)) values["allocated"] = allocated_in(levels);
    if (!values.empty())
      put({{"ph", "C"}, {"name", name}, {"pid", group}, {"ts", time}, {"args", values}});
    shown = levels;
  }

  void put_memory(const Memory& memory) {
    const std::vector<Delta> deltas = deltas_of(job_, memory, is_chosen_);
    if (deltas.empty()) return;
    const std::string name = fmt::format("{}{}", name_of(memory.space),
                                         memory.device ? fmt::format(" {}", *memory.device) : "");
    const int group =
        new_group(name + " memory" +
                  (job_.hosts.size() > 1 ? " on " + job_.hosts[index(memory.host)].name : ""));
    const Microseconds interval = job_.run.duration / kMostIntervals + 1;
    Levels levels = {};
    Levels shown = {};
    Microseconds time = 0;
    for (auto delta = deltas.begin(); delta != deltas.end();) {
      // A snapshot may have no times, and then its order is all there is.
      time = job_.run.duration == 0 ? time + 1 : std::max(time, delta->when.time);
      const Microseconds begin = time;
      std::optional<Levels> peak;
      std::int64_t most_reserved = 0;
      do {
        time = std::max(time, delta->when.time);
        for (const auto& [role, bytes] : delta->parts) levels[index(role)] += bytes;
        if (!peak || allocated_in(levels) > allocated_in(*peak)) peak = levels;
        most_reserved = std::max(most_reserved, levels[index(Role::cached)]);
        ++delta;
      } while (delta != deltas.end() && job_.run.duration != 0 &&
               delta->when.time < begin + interval);
      (*peak)[index(Role::cached)] = most_reserved;
      put_levels(group, name, static_cast<double>(begin), *peak, shown);
      put_levels(group, name, static_cast<double>(time) + 0.5, levels, shown);
    }
  }

  // Work of one kind is one slice for as long as its gaps are too short to see.
  void put_activity(int group, const GpuActivity& activity) {
    constexpr std::array<const char*, kGpuWorkCount> kNames = {"kernels", "pageable copies",
                                                               "pinned copies", "copies on GPUs"};
    const Microseconds least_gap = job_.run.duration / kMostIntervals;
    for (const auto& [number, device] : activity.devices()) {
      std::map<format::GpuWork, IntervalSet> by_work;
      for (const format::GpuInterval& each : device.intervals)
        by_work[each.work].add(each.begin_ns, each.begin_ns + each.duration_ns + least_gap * 1000);
      for (const auto& [work, intervals] : by_work) {
        const int track =
            new_track(group, fmt::format("device {} {}", number, kNames[index(work)]));
        for (const auto& [begin, end] : intervals.ends_by_begin())
          put_slice(group, track, kNames[index(work)], begin / 1000, end / 1000 - least_gap);
      }
    }
  }

  void put_process(const Process& process) {
    const std::optional<std::uint32_t> rank = rank_of(job_, process);
    const int group = new_group(rank                   ? fmt::format("rank {}", *rank)
                                : process.name.empty() ? "job"
                                                       : process.name);
    const int track = new_track(group, "steps");
    if (const std::optional<StepSign> sign = process.steps.best_sign()) {
      const std::vector<Beat>& beats = process.beats[index(*sign)];
      // The first step begins with the first block after setup, and the last ends with the last.
      Microseconds first = beats.front().time;
      Microseconds last = beats.back().time;
      for (const BlockLife& life : job_.history.blocks) {
        if (life.process != process.id || life.context.phase == Phase::setup) continue;
        first = std::min(first, life.born_time);
        last = std::max(last, life.born_time);
      }
      for (std::size_t i = 0; i < beats.size(); ++i) {
        const std::string name = fmt::format("step {}", beats[i].number);
        if (*sign <= StepSign::backward) {
          put_slice(group, track, name, i == 0 ? first : beats[i - 1].time, beats[i].time);
        } else {
          put_slice(group, track, name, beats[i].time,
                    i + 1 < beats.size() ? beats[i + 1].time : last);
        }
      }
    }
    if (process.activity) put_activity(group, *process.activity);
    for (const Failure& failure : job_.failures) {
      if (failure.moment.process != process.id) continue;
      put({{"ph", "i"},
           {"s", "t"},
           {"name", fmt::format("out of {} memory", name_of(failure.space))},
           {"pid", group},
           {"tid", track},
           {"ts", failure.moment.time},
           {"args", {{"requested_bytes", failure.requested}}}});
    }
  }

  void put_loader(LoaderId id) {
    const Loader& loader = job_[id];
    const std::optional<std::uint32_t> rank = rank_of(job_, job_[loader.process]);
    const int group =
        new_group("loader " + loader.name + (rank ? fmt::format(" of rank {}", *rank) : ""));
    const int waits = new_track(group, "the loop waits");
    std::map<std::pair<std::uint32_t, std::uint32_t>, int> tracks;
    const auto track_of = [&](std::uint32_t worker, std::uint32_t slot) {
      int& track = tracks[{worker, slot}];
      if (track == 0)
        track = new_track(group, worker == SlotAddress::kNone
                                     ? "fetched by the loop"
                                     : fmt::format("worker {} slot {}", worker, slot));
      return track;
    };
    for (const auto& [slot, peaks] : loader.slots) track_of(slot.first, slot.second);
    for (const BatchLife& batch : job_.history.batches) {
      if (batch.slot.loader != id) continue;
      const int track = track_of(batch.slot.worker, batch.slot.slot);
      const Microseconds end = batch.taken_out.time;
      const std::string name = fmt::format("batch {}", batch.number);
      put_slice(group, track, name + (batch.is_delivered ? "" : " (dropped)"),
                batch.dispatched.time, end);
      const auto put_stage = [&](const char* stage, Microseconds from, Microseconds to) {
        if (from != 0) put_slice(group, track, stage, from, to != 0 ? std::min(to, end) : end);
      };
      put_stage("fetch", batch.fetch_begin, batch.fetch_end);
      if (batch.slot.worker != SlotAddress::kNone)
        put_stage("queued", batch.fetch_end, batch.pin_begin);
      put_stage("pinning", batch.pin_begin, batch.pin_end);
      put_stage("pinned", batch.pin_end, end);
      if (batch.wait_begin != 0) put_slice(group, waits, "for " + name, batch.wait_begin, end);
    }
  }

  void put_host(HostId host) {
    int group = 0;
    for (const HostMoment& moment : job_.history.host_moments) {
      if (moment.host != host) continue;
      if (group == 0) group = new_group("host " + job_.hosts[index(host)].name);
      put({{"ph", "C"},
           {"name", "host"},
           {"pid", group},
           {"ts", moment.time},
           {"args", {{"sampled_pss", moment.pss}}}});
    }
  }

  const Job& job_;
  std::vector<bool> is_chosen_;
  std::string events_;
  int last_id_ = 0;
};

}  // namespace

std::string to_perfetto(const Job& job, std::optional<std::uint32_t> rank) {
  return PerfettoWriter(job, processes_of(job, rank)).write();
}

}  // namespace pinscope::analyzer
