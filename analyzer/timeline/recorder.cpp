#include "analyzer/timeline/recorder.h"

#include <numeric>

namespace pinscope::analyzer::timeline {
namespace {

constexpr std::size_t kMostSamplesOfAllHosts = 1 << 17;
constexpr std::size_t kFewestSamplesOfAHost = 1 << 10;

void add_weight(std::vector<double>& weights, std::size_t id, double weight) {
  if (id >= weights.size()) weights.resize(id + 1);
  weights[id] += weight;
}

// The fuller of the two stands for both, so that no peak is lost.
void join_samples(HostSample& sample, const HostSample& later) {
  sample.low = std::min(sample.low, later.low);
  if (later.total() > sample.total()) sample.pss = later.pss;
}

}  // namespace

Bytes HostSample::total() const { return std::accumulate(pss.begin(), pss.end(), Bytes{0}); }

void Recorder::block_ended(const BlockLife& life) {
  lives_.add(life_of(life));
  last_blocks_.resize(std::max(last_blocks_.size(), index(life.process) + 1));
  Microseconds& last = last_blocks_[index(life.process)];
  last = std::max(last, life.born_time);
  const double weight =
      static_cast<double>(life.requested) * static_cast<double>(life.died.tick - life.born);
  add_weight(weights_[index(life.space)].modules, index(life.context.module), weight);
  add_weight(weights_[index(life.space)].sites, index(life.context.site), weight);
}

void Recorder::phase_began(ProcessId process, Phase phase, Tick tick) {
  marks_.push_back({Mark::phase_began, process, tick + 1, phase});
}

void Recorder::step_counted(ProcessId process, StepSign sign, const Beat& beat) {
  marks_.push_back({Mark::step_counted, process, beat.tick, Phase::unknown, sign, beat.number});
}

void Recorder::process_ended(ProcessId process, Tick tick) {
  marks_.push_back({Mark::process_ended, process, tick});
}

void Recorder::place_marks(const Reading& reading) {
  for (const Mark& mark : marks_) {
    const Nanoseconds time = reading.time_of(mark.tick);
    if (mark.kind == Mark::phase_began) lanes_.enter_phase(mark.process, mark.phase, time);
    if (mark.kind == Mark::step_counted)
      lanes_.count_step(mark.process, mark.sign, mark.number, time);
    if (mark.kind == Mark::process_ended) {
      last_blocks_.resize(std::max(last_blocks_.size(), index(mark.process) + 1));
      lanes_.end_process(mark.process, time,
                         (last_blocks_[index(mark.process)] + kOldestReading) * 1000);
    }
  }
  marks_.clear();
}

void Recorder::batch_left_slot(const BatchLife& life, Bytes bytes, Bytes pinned_bytes) {
  lanes_.add_batch(life, bytes, pinned_bytes);
}

void Recorder::loop_waited(LoaderId loader, Microseconds begin, Microseconds end) {
  lanes_.add_wait(loader, begin * 1000, end * 1000);
}

void Recorder::loader_closed(LoaderId loader, Microseconds time) {
  lanes_.end_use(loader, time * 1000);
}

Recorder::HostSamples& Recorder::samples_of(HostId host) {
  if (index(host) >= hosts_.size()) hosts_.resize(index(host) + 1);
  return hosts_[index(host)];
}

void Recorder::process_sampled(std::size_t launcher, const Process& process, Bytes pss) {
  const std::uint32_t worker = process.worker_of ? process.worker_of->worker : SlotAddress::kNone;
  open_rounds_[launcher][Catalog::band_of_worker(worker)] += pss;
}

void Recorder::round_ended(std::size_t launcher, HostId host, std::span<const std::size_t> living,
                           Microseconds time) {
  last_rounds_[launcher] = std::exchange(open_rounds_[launcher], {});
  HostSample sample = {static_cast<Nanoseconds>(time) * 1000};
  for (const std::size_t each : living) {
    for (std::size_t band = 0; band < kBandCount; ++band)
      sample.pss[band] += last_rounds_[each][band];
  }
  sample.low = sample.total();
  HostSamples& samples = samples_of(host);
  std::vector<HostSample>& kept = samples.kept;
  if (!kept.empty() && samples.in_last++ < samples.stride) return join_samples(kept.back(), sample);

  if (kept.size() % 2 == 0 &&
      kept.size() >= std::max(kFewestSamplesOfAHost, kMostSamplesOfAllHosts / hosts_.size())) {
    for (std::size_t i = 0; i < kept.size(); i += 2) {
      join_samples(kept[i], kept[i + 1]);
      kept[i / 2] = kept[i];
    }
    kept.resize(kept.size() / 2);
    samples.stride *= 2;
  }
  kept.push_back(sample);
  samples.in_last = 1;
}

Directory Recorder::finish(const Job& job) {
  place_marks(clock_.finish(job.ledger.tick()));
  Directory directory = {.clock = clock_.take_chunks(), .lives = lives_.finish()};
  hosts_.resize(job.hosts.size());
  for (HostSamples& samples : hosts_) directory.samples.push_back(std::move(samples.kept));
  return directory;
}

}  // namespace pinscope::analyzer::timeline
