// How fast memory grows, what keeps it, and when it will be full.

#include <fmt/ranges.h>

#include "analyzer/findings/growth.h"
#include "analyzer/report/host_memory.h"

namespace pinscope::analyzer {
namespace {

// "metric.preds[*] and metric.target[*]"
std::string keepers_of(const Evidence& evidence, const Growing& growing) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  const Bytes largest = std::ranges::max(growing.front()->second.bytes);
  for (const auto* entry : growing) {
    if (std::ranges::max(entry->second.bytes) < largest / 10) continue;
    const std::string name = entry->second.keepers.largest(evidence.job.code);
    if (!name.empty() && names.size() < kMostNamed && std::ranges::count(names, name) == 0)
      names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, " and "));
}

void add_time_left(const Evidence& evidence, const Process& process, Bytes each,
                   const std::vector<StepMark>& samples, Finding& finding) {
  const Job& job = evidence.job;
  const auto copies = static_cast<double>(
      (process.worker_of ? job[process.worker_of->loader].settings.num_workers : 1) *
      ranks_on(evidence.report, job.hosts[index(process.host)].name));
  const double seconds = seconds_of(time_of(samples.back().tick) - time_of(samples.front().tick)) /
                         static_cast<double>(samples.back().number - samples.front().number);
  const std::string text =
      until_full(job, job.hosts[index(process.host)], copies * static_cast<double>(each), seconds);
  if (!text.empty()) finding.evidence.push_back(text);
}

// Of the steps between two samples.
Bytes rate_of(const Growing& growing, const std::vector<StepMark>& samples, std::size_t from,
              std::size_t to) {
  Bytes before = 0;
  Bytes after = 0;
  for (const auto* entry : growing) {
    before += entry->second.bytes[from];
    after += entry->second.bytes[to];
  }
  return (after - std::min(after, before)) / (samples[to].number - samples[from].number);
}

}  // namespace

Finding describe_growth(const Evidence& evidence, const Growing& growing, const Steps& of_loop,
                        const std::vector<StepMark>& samples) {
  const auto& [source, series] = *growing.front();
  Bytes first = 0;
  Bytes held = 0;
  std::uint64_t blocks = 0;
  std::set<SiteId> lines;
  for (const auto* entry : growing) {
    first += entry->second.bytes[0];
    held += entry->second.bytes[samples.size() - 1];
    blocks += entry->second.blocks[samples.size() - 1];
    lines.insert(entry->first.site);
  }
  const std::size_t last = samples.size() - 1;
  // It may begin late, as in an evaluation.
  std::size_t begun = 0;
  while (begun + 3 < last && series.bytes[begun + 1] == series.bytes[0]) ++begun;
  const Bytes each = rate_of(growing, samples, begun, last);
  const Bytes lately = rate_of(growing, samples, begun + (last - begun) * 2 / 3, last);
  // As a cache does that fills up. A few steps of uneven sizes would show nothing.
  const bool is_slowing = last >= kMostSamples / 2 && lately < each / 2;
  const bool is_quickening = last - begun >= kMostSamples / 2 && lately > each / 2 * 3;
  const Process& process = evidence.job[source.process];
  const bool is_evaluation =
      source.stage == Stage::evaluation && samples.back().sign == StepSign::model_call;
  const bool is_by_calls = samples.back().sign == StepSign::model_call &&
                           process.steps.best_sign() != StepSign::model_call;
  const std::string_view turn = is_evaluation || is_by_calls ? "call" : "step";

  Finding finding = {.severity = held >= kWorthAWarning ? Severity::warning : Severity::info,
                     .space = source.space,
                     .rank = rank_of(evidence.job, process),
                     .bytes = held,
                     .kept_by = keepers_of(evidence, growing)};
  series.sites.locate(evidence.job, finding);
  finding.message = fmt::format("{} memory {} grows by {} with every {}{}", name_of(source.space),
                                !finding.kept_by.empty() ? "kept by " + finding.kept_by
                                : lines.size() == 1 ? "from one line"
                                                    : fmt::format("from {} lines", lines.size()),
                                human_bytes(each),
                                is_evaluation ? "batch of evaluation"
                                : is_by_calls ? "call of the model"
                                              : "step",
                                process.worker_of ? ", in each worker" : "");
  finding.evidence.push_back(fmt::format(
      "It held {0} at {1} {2}, and {3}{4} at {1} {5}.", human_bytes(first), turn,
      samples.front().number, human_bytes(held),
      has_tensors(source.space) ? " in " + counted(blocks, "tensor") : "", samples.back().number));
  const Steps passes(evidence, process, StepSign::backward);
  if (is_by_calls && !is_evaluation && !passes.marks().empty() &&
      passes.between(samples[begun + 1].tick, samples.back().tick) == 0) {
    finding.evidence.emplace_back(
        "It grows only after training, in calls that no backward pass follows. If those are a "
        "validation, check that model.eval() comes first.");
  }
  if (is_slowing) {
    finding.evidence.push_back(
        fmt::format("It has slowed to {} a {}, so it may level off.", human_bytes(lately), turn));
  } else if (is_quickening) {
    finding.evidence.push_back(
        fmt::format("It grows faster and faster, lately by {} a {}.", human_bytes(lately), turn));
  } else if (is_on_host(source.space)) {
    add_time_left(evidence, process, each, samples, finding);
  }
  if (!has_tensors(source.space)) {
    finding.severity = held - first >= kWorthAWarning ? Severity::warning : Severity::info;
    if (process.worker_of) finding.shown_with = FindingId::worker_memory;
    add_fix_of_heap_growth(evidence, process, held - first, finding);
    return finding;
  }
  const Peak* peak = evidence.peak_of(source.space);
  const Bytes taken = peak != nullptr ? peak->memory.peaks.reserved + peak->memory.withheld : 0;
  if (peak != nullptr && peak->memory.capacity > taken && each != 0 && !is_slowing &&
      !is_quickening && evidence.recorded().on_card.failures.empty() && !is_evaluation) {
    finding.evidence.push_back(fmt::format(
        "At this rate the GPU is full after {}.",
        counted((*peak->memory.capacity - taken) / each, fmt::format("more {}", turn))));
  }
  finding.grows_without_end =
      !is_evaluation && !is_slowing && peak != nullptr && held > peak->memory.peaks.allocated / 2;
  if (series.was_collected && finding.kept_by.empty()) {
    finding.evidence.emplace_back(
        "Python's cycle collector freed them at exit, with the model. If nothing keeps them on "
        "purpose, look for a reference cycle.");
  }
  // Inference collects its results on purpose, and this job had room for all of them.
  if (source.space == Space::device && process.steps[StepSign::backward] == 0 &&
      !series.is_from_graphs && evidence.report.run.exit_code == 0U &&
      !evidence.report.run.stopped_after && peak != nullptr && !evidence.is_short_of(*peak))
    finding.severity = Severity::info;
  if (series.is_from_graphs) finding.shown_with = FindingId::graph_retained;
  add_fixes_of_growth(evidence, growing, of_loop, is_evaluation, finding);
  return finding;
}

}  // namespace pinscope::analyzer
