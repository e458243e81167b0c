#include "analyzer/report/loader_pace.h"

#include <algorithm>

namespace pinscope::analyzer {

SteadyWait steady_wait(const Job& job, LoaderId id) {
  const Loader& loader = job[id];
  Microseconds warming_up = 0;
  for (const BatchLife& batch : job.history.batches) {
    if (batch.slot.loader == id && batch.number < loader.settings.num_workers &&
        batch.wait_begin != 0) {
      warming_up += batch.taken_out.time - std::max(batch.wait_begin, batch.fetch_begin);
    }
  }
  warming_up = std::min({warming_up, loader.waited, loader.looped});
  return {loader.waited - warming_up, loader.looped - warming_up};
}

}  // namespace pinscope::analyzer
