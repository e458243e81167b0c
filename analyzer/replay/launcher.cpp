// The launcher's stream: the run itself.

#include "analyzer/replay/handlers.h"

namespace pinscope::analyzer {

void apply(ReplayState& replay, HostId /*host*/, const format::Property& property) {
  if (property.key == "argument") {
    replay.job.run.command.emplace_back(property.value);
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

void apply(ReplayState& replay, HostId /*host*/, const format::Note& note) {
  replay.job.run.notes.emplace_back(note.kind, note.text);
}

void apply(ReplayState& replay, HostId /*host*/, const format::RunEnd& end) {
  replay.job.run.end = end;
}

}  // namespace pinscope::analyzer
