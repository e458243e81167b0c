// Watches a replay, and writes all that the timeline needs of it.
#pragma once

#include "analyzer/history/witness.h"
#include "analyzer/timeline/lane_recorder.h"
#include "analyzer/timeline/tiles.h"

namespace pinscope::analyzer::timeline {

// Bytes times the changes that they were held for, by ModuleId and by SiteId.
struct Weights {
  std::vector<double> modules;
  std::vector<double> sites;
};

// One round of a host's samples. Bands are as in Catalog::process_legend.
struct HostSample {
  Nanoseconds time = 0;
  Bytes low = 0;
  Bands pss = {};

  Bytes total() const;
};

// Where everything lies in the index's file.
struct Directory {
  std::vector<ClockChunk> clock;
  TreeExtents lives;
  TileExtents tiles;
  std::vector<std::vector<SpanChunk>> lanes;     // by LaneId
  std::vector<std::vector<HostSample>> samples;  // by HostId
};

class Recorder final : public Witness {
 public:
  explicit Recorder(BlobFile& file) : clock_(file), lives_(file), lanes_(file) {}

  void clock_moved(const Instant& now) override { place_marks(clock_.advance(now)); }
  void events_ended(Tick last) override { last_tick_ = last; }
  void block_ended(const BlockLife& life) override;
  void segment_ended(const SegmentLife& life) override { lives_.add(life_of(life)); }
  void phase_began(ProcessId process, Phase phase, Tick tick) override;
  void step_counted(ProcessId process, StepSign sign, const Beat& beat) override;
  void process_ended(ProcessId process, Tick tick) override;
  void batch_left_slot(const BatchLife& life, Bytes bytes, Bytes pinned_bytes) override;
  void loop_waited(LoaderId loader, Microseconds begin, Microseconds end) override;
  void loader_closed(LoaderId loader, Microseconds time) override;
  void process_sampled(std::size_t launcher, const Process& process, Bytes pss) override;
  void round_ended(std::size_t launcher, HostId host, std::span<const std::size_t> living,
                   Microseconds time) override;

  // Fills in all of the directory but its tiles and lanes.
  Directory finish(const Job& job);
  Tick last_tick() const { return last_tick_; }
  const std::array<Weights, kSpaceCount>& weights() const { return weights_; }
  LaneRecorder& lanes() { return lanes_; }

 private:
  // Something that waits for its reading of the clock to end, as only then has it a place in time.
  struct Mark {
    enum Kind : std::uint8_t { phase_began, step_counted, process_ended } kind = phase_began;
    ProcessId process = {};
    Tick tick = 0;
    Phase phase = Phase::unknown;
    StepSign sign = StepSign::mark;
    std::uint64_t number = 0;
  };
  struct HostSamples {
    std::vector<HostSample> kept;
    std::size_t stride = 1;  // rounds in each one that is kept
    std::size_t in_last = 0;
  };

  void place_marks(const Reading& reading);
  HostSamples& samples_of(HostId host);

  ClockWriter clock_;
  LifeWriter lives_;
  LaneRecorder lanes_;
  std::vector<Mark> marks_;
  std::vector<Microseconds> last_blocks_;  // by ProcessId
  std::vector<HostSamples> hosts_;
  std::map<std::size_t, Bands> open_rounds_;  // by launcher
  std::map<std::size_t, Bands> last_rounds_;
  std::array<Weights, kSpaceCount> weights_;
  Tick last_tick_ = 0;
};

}  // namespace pinscope::analyzer::timeline
