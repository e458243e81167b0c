// Is told of everything that a replay sees end, in order and in full, where History keeps windows.
#pragma once

#include "analyzer/history/history.h"

namespace pinscope::analyzer {

struct Process;

class Witness {
 public:
  virtual ~Witness() = default;

  // The changes after `now.tick` happen at `now.time`, which is later than before.
  virtual void clock_moved(const Instant& /*now*/) {}
  // The trace has no more events. What is still live is ended only to close the books.
  virtual void events_ended(Tick /*last*/) {}

  virtual void block_ended(const BlockLife& /*life*/) {}
  virtual void segment_ended(const SegmentLife& /*life*/) {}

  // From the change after `tick`. Phase::unknown is a time of which nothing tells.
  virtual void phase_began(ProcessId /*process*/, Phase /*phase*/, Tick /*tick*/) {}
  virtual void step_counted(ProcessId /*process*/, StepSign /*sign*/, const Beat& /*beat*/) {}
  virtual void process_ended(ProcessId /*process*/, Tick /*tick*/) {}

  virtual void batch_left_slot(const BatchLife& /*life*/, Bytes /*bytes*/, Bytes /*pinned_bytes*/) {
  }
  virtual void loop_waited(LoaderId /*loader*/, Microseconds /*begin*/, Microseconds /*end*/) {}
  virtual void loader_closed(LoaderId /*loader*/, Microseconds /*time*/) {}

  // At the end of a launcher's round of samples, its host holds the latest rounds of `living`.
  virtual void process_sampled(std::size_t /*launcher*/, const Process& /*process*/,
                               Bytes /*pss*/) {}
  virtual void round_ended(std::size_t /*launcher*/, HostId /*host*/,
                           std::span<const std::size_t> /*living*/, Microseconds /*time*/) {}
};

}  // namespace pinscope::analyzer
