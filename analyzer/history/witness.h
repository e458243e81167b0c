// Is told of everything that a replay sees end, in order and in full, where History keeps windows.
#pragma once

#include "analyzer/history/history.h"

namespace pinscope::analyzer {

struct Process;

class Witness {
 public:
  virtual ~Witness() = default;

  // The changes after `now.tick` happen at `now.time`, which is later than before.
  virtual void clock_moved(const Instant& now) = 0;
  // The trace has no more events. What is still live is ended only to close the books.
  virtual void events_ended(Tick last) = 0;

  virtual void block_ended(const BlockLife& life) = 0;
  virtual void segment_ended(const SegmentLife& life) = 0;

  // From the change after `tick`. Phase::unknown is a time of which nothing tells.
  virtual void phase_began(ProcessId process, Phase phase, Tick tick) = 0;
  virtual void step_counted(ProcessId process, StepSign sign, const Beat& beat) = 0;
  virtual void process_ended(ProcessId process, Tick tick) = 0;

  virtual void batch_left_slot(const BatchLife& life, Bytes bytes, Bytes pinned_bytes) = 0;
  virtual void loop_waited(LoaderId loader, Microseconds begin, Microseconds end) = 0;
  virtual void loader_closed(LoaderId loader, Microseconds time) = 0;

  // At the end of a launcher's round of samples, its host holds the latest rounds of `living`.
  virtual void process_sampled(std::size_t launcher, const Process& process, Bytes pss) = 0;
  virtual void round_ended(std::size_t launcher, HostId host, std::span<const std::size_t> living,
                           Microseconds time) = 0;
};

}  // namespace pinscope::analyzer
