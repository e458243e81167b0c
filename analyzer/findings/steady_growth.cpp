// What some lines have made, and the program still holds, grows from step to step.

#include "analyzer/findings/collected.h"
#include "analyzer/findings/detectors.h"
#include "analyzer/findings/growth.h"
#include "analyzer/report/host_memory.h"
#include "analyzer/report/tensors.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

// A loop that is no training loop may be one that builds a model, or loads its weights.
bool is_loaded(const CodeTable& code, const Lifetime& block) {
  if (belongs_to(block.purpose, Belonging::state, Belonging::duplicate) || block.is_uploaded)
    return true;
  for (StackId id = block.context.stack; id != StackId::none; id = code[id].caller) {
    const Frame& frame = code[id].frame;
    if (contains_any(code[frame.function], {"__init__", "load", "from_pretrained"}) ||
        contains_any(code[frame.file], {"/safetensors/", "model_loading"}))
      return true;
  }
  return false;
}

// Without the first step, in which state arrives that is no leak.
std::vector<StepMark> samples_of(const Job& job, std::span<const StepMark> marks) {
  std::vector<StepMark> exact;
  for (const StepMark& mark : marks) {
    if (mark.number > 1 && !job.run.is_thinned_at(mark.tick)) exact.push_back(mark);
  }
  if (exact.size() <= kMostSamples) return exact;
  std::vector<StepMark> samples;
  samples.reserve(kMostSamples);
  for (std::size_t i = 0; i < kMostSamples; ++i)
    samples.push_back(exact[i * (exact.size() - 1) / (kMostSamples - 1)]);
  return samples;
}

// A buffer that fills up and stays full, or a list that is emptied for each epoch, does not.
bool keeps_growing(const GrowthSeries& series, std::size_t count) {
  std::size_t rises = 0;
  std::size_t last_rise = 0;
  Bytes fallen = 0;
  for (std::size_t i = 1; i < count; ++i) {
    if (series.bytes[i] > series.bytes[i - 1]) std::tie(rises, last_rise) = std::pair(rises + 1, i);
    fallen += series.bytes[i - 1] - std::min(series.bytes[i - 1], series.bytes[i]);
  }
  const Bytes first = series.bytes[0];
  const Bytes last = series.bytes[count - 1];
  const bool gains_blocks = series.blocks[count - 1] >= series.blocks[0] + rises;
  const std::size_t most = ((count - 1) * 3 + 3) / 4;  // three quarters of the intervals
  return last > first && fallen <= (last - first) / 10 && last_rise >= most &&
         (rises >= most || (gains_blocks && rises >= 3));
}

std::optional<Finding> growth(const Evidence& evidence, const Process& process, const Steps& steps,
                              const std::function<bool(const Lifetime&)>& is_exempt,
                              bool of_tensors = true) {
  const std::vector<StepMark> samples = samples_of(evidence.job, steps.marks());
  if (samples.size() < 3) return std::nullopt;
  const auto first_after = [&](Tick position) {
    return std::ranges::partition_point(
               samples, [&](const StepMark& mark) { return mark.tick < position; }) -
           samples.begin();
  };
  std::map<GrowthSource, GrowthSeries> by_source;
  const auto add = [&](const Lifetime& block) {
    const std::optional<WorkerOf>& worker = evidence.job[block.process].worker_of;
    // Batches, graphs and cycles that pile up have findings of their own.
    if (!block.is_block() || (worker ? worker->owner : block.process) != process.id ||
        block.slot.loader != LoaderId::none)
      return;
    const auto end = first_after(block.died);
    const auto begin = first_after(block.born);
    // The cache of keys and values grows with each token, until generation ends.
    if (begin == end || is_exempt(block) || block.context.stage == Stage::generation ||
        (block.ended_with_graph && first_after(block.saved_until) > begin))
      return;
    GrowthSeries& series = by_source[source_of(block)];
    series.was_collected |= block.ending == Ending::collected;
    series.is_from_graphs |= block.output_of != TextId::none;
    series.is_read_later |= block.purpose == Purpose::model_input && block.saved_from != 0 &&
                            steps.between(block.born, block.saved_from) >= 2;
    series.are_joined |= evidence.job.code.is_joined(block.tensor);
    series.are_logits |= classes_of_logits(evidence.job.code, block).has_value();
    series.sites.add(block.context, block.requested);
    series.keepers.add(block);
    for (auto i = begin; i < end; ++i) {
      series.bytes[i] += block.requested;
      ++series.blocks[i];
    }
  };
  // The samples are spread over the whole run, however long.
  std::vector<TickRange> ticks;
  ticks.reserve(samples.size());
  for (const StepMark& sample : samples) ticks.push_back({sample.tick, sample.tick});
  for (const Partition& partition : evidence.job.tables.partitions) {
    if (partition.family == process.family && !partition.has_batches &&
        has_tensors(evidence.job[partition.memory].space) == of_tensors)
      evidence.job.tables.read<Lifetime>(partition, ticks, add);
  }
  const std::size_t last = samples.size() - 1;
  Growing growing;
  for (const auto& entry : by_source) {
    if (keeps_growing(entry.second, samples.size())) growing.push_back(&entry);
  }
  if (growing.empty()) return std::nullopt;
  std::ranges::stable_sort(growing, std::greater{}, [&](const auto* entry) {
    return entry->second.bytes[last] - entry->second.bytes[0];
  });
  const GrowthSource largest = growing.front()->first;
  std::erase_if(growing, [&](const auto* entry) {
    return entry->first.process != largest.process || entry->first.space != largest.space;
  });
  Bytes gained = 0;
  for (const auto* entry : growing) gained += entry->second.bytes[last] - entry->second.bytes[0];
  return gained >= kWorthAWarning / (of_tensors ? 4 : 2)
             ? std::optional(describe_growth(evidence, growing, steps, samples))
             : std::nullopt;
}

// The first of the sampled steps that holds all but a fiftieth of the most that any of them does.
Tick first_near_peak(const Evidence& evidence, const Peak& peak) {
  const std::vector<StepMark> samples =
      samples_of(evidence.job, Steps(evidence, *peak.process).marks());
  std::vector<Bytes> held;
  held.reserve(samples.size());
  for (const StepMark& sample : samples)
    held.push_back(
        held_at(evidence.job, peak.share->memory, sample.tick, peak.process).sizes.allocated);
  if (held.empty()) return 0;
  const Bytes most = std::ranges::max(held);
  const auto full =
      std::ranges::find_if(held, [&](Bytes bytes) { return bytes >= most / 50 * 49; });
  // What is emptied again, or is no great part of the peak, is no such buffer.
  return held.back() >= most / 50 * 49 && most - held.front() >= peak.memory.peaks.allocated / 4
             ? samples[full - held.begin()].tick
             : 0;
}

// The calls of the model up to the peak, if that is in an evaluation.
std::span<const StepMark> calls_around(const Evidence& evidence, const Peak& peak) {
  const Steps steps(evidence, *peak.process, StepSign::backward);
  const Steps calls(evidence, *peak.process, StepSign::model_call);
  const auto is_earlier = [&](const StepMark& call) {
    return steps.before(call.tick) < steps.before(peak.tick);
  };
  const auto first = std::ranges::partition_point(calls.marks(), is_earlier);
  if (peak.memory.moment->stage != Stage::evaluation) return {};
  return {first,
          std::ranges::upper_bound(first, calls.marks().end(), peak.tick, {}, &StepMark::tick)};
}

}  // namespace

std::optional<Finding> find_steady_growth(const Evidence& evidence) {
  const Collected is_collected(evidence);
  std::optional<Finding> worst;
  for (const Peak* peak : evidence.compute_peaks()) {
    const Process& process = *peak->process;
    // What one evaluation collects is dropped after it, so it matters only where memory is short.
    std::optional<Finding> found;
    if (evidence.is_short_of(*peak))
      found =
          growth(evidence, process, Steps(calls_around(evidence, *peak)), std::cref(is_collected));
    if (!found)
      found = growth(evidence, process, Steps(evidence, process), std::cref(is_collected));
    // A buffer with a bound is a fault too if the GPU is full before the buffer is.
    if (!found && evidence.is_short_of(*peak)) {
      found = growth(evidence, process,
                     Steps(evidence, process).until(first_near_peak(evidence, *peak)),
                     std::cref(is_collected));
      if (found) {
        found->evidence.emplace_back("It stops growing there.");
        found->grows_without_end = false;
      }
    }
    // An evaluation after training makes no steps, and calls the model all the same.
    if (!found)
      found = growth(evidence, process, Steps(evidence, process, StepSign::model_call),
                     std::cref(is_collected));
    if (!found) {
      std::vector<StepMark> turns = turns_of_a_loop(evidence, *peak);
      // A loop after which the job does most of its work only prepares for that.
      if (!turns.empty() &&
          2 * std::ranges::count_if(evidence.blocks(), [&](const Lifetime& block) {
            return block.born > turns.back().tick;
          }) > std::ssize(evidence.blocks()))
        turns.clear();
      found = growth(evidence, process, Steps(turns), [&](const Lifetime& block) {
        return is_collected(block) || is_loaded(evidence.job.code, block);
      });
      // Without steps, the loop may as well be one that builds a data set.
      if (found) found->severity = Severity::info;
    }
    keep_worse(worst, std::move(found));
  }
  // What has filled the GPU matters more than what may fill the host.
  if (const Peak* heap = evidence.peak_of(Space::heap);
      heap != nullptr && (!worst || evidence.recorded().on_card.failures.empty())) {
    const auto is_code = [&](const Lifetime& block) {
      return is_of_an_import(evidence.job.code, block);
    };
    const Process* trainer = heap->process;
    if (!trainer->steps.best_sign() && evidence.model_peak() != nullptr)
      trainer = evidence.model_peak()->process;
    keep_worse(worst, growth(evidence, *trainer, Steps(evidence, *trainer), is_code, false));
  }
  return worst;
}

}  // namespace pinscope::analyzer
