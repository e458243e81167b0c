#include "analyzer/findings/collected.h"

namespace pinscope::analyzer {

// When a trainer that refers to itself is collected at exit, all that it holds goes with its model.
Collected::Collected(const Case& evidence) {
  for (const Process& process : evidence.job.processes) {
    if (!process.properties.contains("collected_a_model")) continue;
    const Steps steps(process);
    ending_from_[process.id] = steps.beats().empty() ? 0 : at(steps.beats().back().tick);
  }
  for (const Life& life : evidence.lives()) {
    if (ending_from_.contains(life.process) && (*this)(life))
      collected_earlier_.insert(life.context.stack);
  }
}

bool Collected::operator()(const Life& life) const {
  if (life.recorded->ending != Ending::collected) return false;
  const auto ending = ending_from_.find(life.process);
  return ending == ending_from_.end() || life.died < ending->second ||
         collected_earlier_.contains(life.context.stack);
}

}  // namespace pinscope::analyzer
