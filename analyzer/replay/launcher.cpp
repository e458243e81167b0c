// The launcher's stream: the run itself.

#include "analyzer/replay/handlers.h"

namespace pinscope::analyzer {

void apply(ReplayState& replay, HostId /*host*/, const format::Property& property) {
  if (property.key == "argument") {
    if (replay.speaker == 0) replay.job.run.command.emplace_back(property.value);
  } else if (property.key == "task") {
    replay.launcher().task = std::strtoul(std::string(property.value).c_str(), nullptr, 10);
  } else {
    replay.job.run.properties[std::string(property.key)] = property.value;
  }
}

void apply(ReplayState& replay, HostId host, const format::ProcessGone& gone) {
  const auto& living = replay.hosts[index(host)].living;
  if (const auto process = living.find(gone.pid); process != living.end()) {
    end_process(replay, process->second);
  }
  replay.last_ended.erase({host, gone.pid});
}

void apply(ReplayState& replay, HostId /*host*/, const format::Omitted& omitted) {
  replay.job.run.thinned.add(replay.time - std::min(replay.time, omitted.duration_us), replay.time);
}

void apply(ReplayState& replay, HostId /*host*/, const format::Note& note) {
  replay.job.run.notes.emplace_back(note.kind, note.text);
}

void apply(ReplayState& replay, HostId /*host*/, const format::FileChange& change) {
  replay.job.run.file_changes.push_back({change.action, std::string(change.path), change.files});
}

void apply(ReplayState& replay, HostId /*host*/, const format::RunEnd& end) {
  replay.launcher().end = end;
  // The others' ends are often only its consequence.
  if (!replay.first_failure && end.exit_code != 0U) replay.first_failure = end;
  Run& run = replay.job.run;
  format::RunEnd whole = replay.first_failure.value_or(end);
  whole.streams = 0;
  for (const Launcher& launcher : run.launchers) {
    if (!launcher.end) return;
    whole.streams += launcher.end->streams;
  }
  run.end = whole;
}

}  // namespace pinscope::analyzer
