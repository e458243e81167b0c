// The launcher's stream: the run itself, and samples of what the operating system sees.

#include <algorithm>

#include "analyzer/replay/handlers.h"

namespace pinscope::analyzer {
namespace {

template <class Number>
void raise(std::optional<std::uint64_t>& peak, std::optional<Number> value) {
  if (value) peak = std::max<std::uint64_t>(peak.value_or(0), *value);
}

}  // namespace

void apply(ReplayState& replay, HostId /*host*/, const format::Property& property) {
  if (property.key == "argument") {
    replay.job.run.command.emplace_back(property.value);
  } else {
    replay.job.run.properties[std::string(property.key)] = property.value;
  }
}

void apply(ReplayState& replay, HostId host, const format::ProcessSample& sample) {
  // A process can be sampled while it is exiting.
  const auto ended = replay.last_ended.find({host, sample.pid});
  const bool is_exiting =
      ended != replay.last_ended.end() && !replay.hosts[index(host)].living.contains(sample.pid);
  Process& process = is_exiting ? replay.job.processes[index(ended->second)]
                                : living_process(replay, host, sample.pid).process;
  set_parent(replay, process, sample.parent_pid);
  if (!process.has_stream) process.name = sample.name;

  ProcessUsage& usage = process.usage ? *process.usage : process.usage.emplace();
  usage.peak_rss = std::max(usage.peak_rss, sample.rss);
  raise(usage.peak_pss, sample.pss);
  raise(usage.peak_private_dirty, sample.private_dirty);
  raise(usage.peak_descriptors, sample.descriptors);
  if (sample.descriptor_limit) usage.descriptor_limit = sample.descriptor_limit;
  usage.cpu_time = std::max(usage.cpu_time, sample.cpu_us);
  raise(usage.read_bytes, sample.read_bytes);
  raise(usage.storage_read_bytes, sample.storage_read_bytes);

  std::optional<Bytes>& round_pss = replay.hosts[index(host)].round_pss;
  if (sample.pss) round_pss = round_pss.value_or(0) + *sample.pss;
}

void apply(ReplayState& replay, HostId host, const format::ProcessGone& gone) {
  const auto& living = replay.hosts[index(host)].living;
  if (const auto process = living.find(gone.pid); process != living.end()) {
    end_process(replay, process->second);
  }
  replay.last_ended.erase({host, gone.pid});
}

void apply(ReplayState& replay, HostId id, const format::HostSample& sample) {
  Host& host = replay.job.hosts[index(id)];
  raise(host.peak_pss, std::exchange(replay.hosts[index(id)].round_pss, std::nullopt));
  raise(host.memory_total, sample.memory_total);
  if (sample.memory_available) {
    host.least_available =
        std::min(host.least_available.value_or(UINT64_MAX), *sample.memory_available);
  }
  if (sample.cgroup_limit) host.cgroup_limit = sample.cgroup_limit;
  raise(host.peak_cgroup_usage, sample.cgroup_usage);
  if (!host.first_oom_kills) host.first_oom_kills = sample.cgroup_oom_kills;
  raise(host.last_oom_kills, sample.cgroup_oom_kills);
  raise(host.shm_size, sample.shm_size);
  raise(host.peak_shm_used, sample.shm_used);
}

void apply(ReplayState& replay, HostId /*host*/, const format::Note& note) {
  replay.job.run.notes.emplace_back(note.kind, note.text);
}

void apply(ReplayState& replay, HostId /*host*/, const format::RunEnd& end) {
  replay.job.run.end = end;
}

}  // namespace pinscope::analyzer
