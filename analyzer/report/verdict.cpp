#include "analyzer/report/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "analyzer/model/quantities.h"
#include "analyzer/report/convolutions.h"
#include "analyzer/report/estimates.h"

namespace pinscope::analyzer {
namespace {

constexpr std::string_view kRaiseTheBudget =
    "If they were too costly to compute, a larger --compute-time or --compute-memory may make "
    "them exact. That does not help with the results of custom kernels or CUDA graphs.";

// "item() at train.py:3, item() at train.py:9 and 4 more, which the JSON lists"
std::string listed(const std::vector<EstimateReport>& estimates, Influence least, Influence most,
                   std::size_t shown) {
  std::vector<std::string> reads;
  for (const EstimateReport& each : estimates) {
    if (each.effect >= least && each.effect <= most)
      reads.push_back(fmt::format("{} at {}", each.reader, each.place));
  }
  const std::size_t more = reads.size() - std::min(reads.size(), shown);
  reads.resize(reads.size() - more);
  return fmt::format("{}{}", fmt::join(reads, ", "),
                     more != 0 ? fmt::format(" and {} more, which the JSON lists", more) : "");
}

void add_caveats_of_estimates(const Verdict& verdict, RunReport& run) {
  if (const std::string reads =
          listed(verdict.estimates, Influence::branch, Influence::unbounded, 6);
      !reads.empty()) {
    run.caveats.push_back(fmt::format(
        "The figures are not exact. Sizes or branches depend on values that were estimated, and "
        "read by {}. {}",
        reads, kRaiseTheBudget));
  }
  for (const EstimateReport& each : verdict.estimates) {
    if (each.effect == Influence::substituted) run.caveats.push_back(in_words(each) + ".");
  }
  if (const std::string reads = listed(verdict.estimates, Influence::none, Influence::none, 3);
      !reads.empty()) {
    run.caveats.push_back(fmt::format(
        "These values were estimated, and no size was seen to depend on them: {}.", reads));
  }
}

// Why the run may have ended before its peak.
std::vector<std::string> gaps_in(const Job& job, const Report& report, bool ran_out) {
  const RunReport& run = report.run;
  std::vector<std::string> gaps;
  for (const auto& [kind, text] : job.run.notes) {
    if (kind == "unsupported") gaps.push_back(text.substr(0, text.find_last_not_of('.') + 1));
    if (kind == "invented") gaps.emplace_back("values that the job read from the GPU were made up");
  }
  if (!ran_out && run.exit_code > 0U) {
    gaps.push_back(
        fmt::format("the job failed (exit {}), so its peak may lie further on", *run.exit_code));
  } else if (!ran_out && !run.complete) {
    gaps.emplace_back("the run was cut short, so its peak may lie further on");
  }
  if (!ran_out && std::ranges::any_of(job.processes,
                                      [](const Process& p) { return p.thread_error.has_value(); }))
    gaps.emplace_back("a thread that ran the model failed, so its peak may lie further on");
  if (is_blind(report, "values")) gaps.emplace_back("computing the job's values failed");
  if (run.stopped_after == 1U)
    gaps.emplace_back(
        "it was stopped after one step, and an optimizer's state only counts from the second");
  if (std::ranges::any_of(job.processes,
                          [](const Process& p) { return p.properties.contains("idle_optimizer"); }))
    gaps.emplace_back("it was stopped before one of its optimizers had made two steps");
  std::set<std::string> said;
  std::erase_if(gaps, [&](const std::string& gap) { return !said.insert(gap).second; });
  return gaps;
}

// The job on a card that is large enough, with its estimates as they were and at their ends.
struct Extremes {
  GpuLoad usual;
  GpuLoad least = usual;
  Bytes most_reserved = usual.peaks.reserved;
  std::int64_t least_headroom = usual.headroom();
};

std::optional<Extremes> extremes_of(const Job& job) {
  const std::optional<GpuLoad> usual = tightest_gpu(whole_run(job));
  if (!usual) return std::nullopt;
  Extremes extremes = {*usual};
  for (const RunLoad& run : extreme_runs(job)) {
    if (run.load.peaks.allocated < extremes.least.peaks.allocated) extremes.least = run.load;
    extremes.most_reserved = std::max(extremes.most_reserved, run.load.peaks.reserved);
    extremes.least_headroom = std::min(extremes.least_headroom, run.load.headroom());
  }
  return extremes;
}

void add_range(const Job& job, const Extremes& extremes, Verdict& verdict) {
  const auto has = [&](Influence effect) {
    return std::ranges::count(verdict.estimates, effect, &EstimateReport::effect) != 0;
  };
  if (!verdict.needs || !(has(Influence::size) || has(Influence::branch))) return;
  if (job.reruns.contains(format::Rerun::least))
    verdict.needs_at_least = extremes.least.peaks.allocated;
  if (std::ranges::all_of(verdict.estimates, &EstimateReport::is_bounded))
    verdict.needs_at_most = extremes.most_reserved;
}

void allow_for_worst_case(const Extremes& extremes, GpuLoad& load) {
  const auto excess = static_cast<Bytes>(extremes.usual.headroom() - extremes.least_headroom);
  if (excess != 0) load.allowances.push_back({"estimated sizes at their worst", 0, excess, true});
}

// "nonzero() at model.py:12 takes a size from an estimate, so it may need 3.00 GiB to 5.00 GiB"
std::string range_in_words(const Verdict& verdict) {
  const auto first = std::ranges::find_if(verdict.estimates, &EstimateReport::is_bounded);
  if (!verdict.needs_at_most || first == verdict.estimates.end()) return {};
  if (verdict.needs_at_most == verdict.needs_at_least.value_or(*verdict.needs))
    return in_words(*first) + ", and its worst case needs no more";
  return fmt::format(
      "{}, so it may need {} {}", in_words(*first),
      verdict.needs_at_least ? "from " + human_bytes(*verdict.needs_at_least) + " to" : "up to",
      human_bytes(*verdict.needs_at_most));
}

// "it needs 26.02 GiB, 4.35 GiB more than the card has room for"
std::string need_in_words(const RunLoad& whole, const std::optional<Bytes>& limit,
                          const std::optional<Bytes>& room) {
  const Bytes needs = whole.load.peaks.allocated;
  const Bytes has = limit.value_or(whole.load.capacity);
  const std::string_view what = limit ? "its memory fraction allows" : "the card has";
  if (!whole.is_whole) {
    const bool was_growing = fatal_device_failure(*whole.job) != nullptr ||
                             whole.job->run.properties.contains("timed_out");
    return fmt::format("it needs more than {}, and {} {}. On a larger card it {}",
                       human_bytes(needs), what, human_bytes(has),
                       was_growing ? "was stopped at that size, and may grow without end"
                                   : "got that far, and then failed for another reason");
  }
  if (!limit && room && needs > *room) {
    return fmt::format(
        "it needs {}, {} more than the card has room for beside CUDA itself, and on a larger card "
        "it reserves {}",
        human_bytes(needs), human_bytes(needs - *room), human_bytes(whole.load.peaks.reserved));
  }
  if (needs > has) {
    return fmt::format("it needs {}, {} more than {}, and on a larger card it reserves {}",
                       human_bytes(needs), human_bytes(needs - has), what,
                       human_bytes(whole.load.peaks.reserved));
  }
  return fmt::format(
      "its tensors need {} and {} {}, but the rest is too little for CUDA itself and for the gaps "
      "between PyTorch's blocks",
      human_bytes(needs), what, human_bytes(has));
}

bool surely_exceeds(const GpuLoad& load) {
  return load.peaks.allocated + load.allowed(&Allowance::least) > load.capacity + load.estimated;
}

// Empty unless it is sure not to fit, as far as its estimates are right.
std::string misfit_in_words(const Job& job, const std::optional<GpuLoad>& load,
                            const Failure* failure) {
  const Failure* fatal = fatal_device_failure(job);
  std::string misfit = load ? shortfall_of(job, *load, failure) : "";
  if (!load && fatal != nullptr) {
    misfit = fmt::format("its first request, for {}, failed", human_bytes(fatal->requested));
    if (outcome_of(job, *fatal) == Outcome::gave_up)
      misfit += fmt::format(". {}", in_words(Outcome::gave_up));
  }
  const std::optional<RunLoad> whole = rerun_load(job, format::Rerun::whole);
  if (!whole || fatal == nullptr || (misfit.empty() && !surely_exceeds(whole->load))) return misfit;
  const std::string need = need_in_words(*whole, fatal->limit, usable_bytes(job, *fatal));
  return misfit.empty() ? need : fmt::format("{}. On this card, {}", need, misfit);
}

void decide(const Job& job, const std::optional<GpuLoad>& load,
            const std::optional<Extremes>& extremes, Verdict& verdict) {
  const Failure* failure = principal_failure(job, Space::device);
  const std::string range = range_in_words(verdict);
  const auto doubt = [&](std::string reason) {
    verdict.reasons.insert(verdict.reasons.begin(), std::move(reason));
  };

  if (const std::string misfit = misfit_in_words(job, load, failure); !misfit.empty()) {
    const bool may_be_smaller =
        std::ranges::any_of(
            verdict.estimates,
            [](const EstimateReport& e) { return e.effect == Influence::unbounded; }) ||
        (extremes && extremes->least.peaks.allocated < extremes->usual.peaks.allocated &&
         !surely_exceeds(extremes->least));
    if (may_be_smaller) {
      if (extremes && !range.empty())
        doubt(fmt::format("{}, and the card has {}", range, human_bytes(extremes->usual.capacity)));
      if (verdict.reasons.empty()) doubt("a size that it ran out of memory on was an estimate");
      return;
    }
    verdict.answer = Verdict::does_not_fit;
    verdict.summary = "does not fit: " + misfit + (range.empty() ? "" : ". Also, " + range);
    if (!verdict.reasons.empty())
      verdict.summary += ". That is so unless the notes' doubts misled it";
    return;
  }
  if (!load) return doubt("the job put nothing on a GPU");
  if (failure != nullptr) {
    return doubt(fmt::format("it ran out of memory {}, {}", request_in_words(*failure),
                             is_fatal(job, *failure) ? why_failure_is_unsure(job, *load, *failure)
                                                     : "caught the error, recovered and went on"));
  }
  if (load->headroom() < 0) {
    const bool is_in_range = !range.empty() && extremes && extremes->usual.headroom() >= 0;
    verdict.reasons.push_back(
        is_in_range ? fmt::format("{}, and the card has {}", range, human_bytes(load->capacity))
                    : "it is too close to the limit, with " + in_words(*load));
  }
  if (!verdict.reasons.empty()) return;
  verdict.answer = Verdict::fits;
  verdict.headroom = load->headroom();
  verdict.summary = fmt::format(
      "fits, with {} of headroom: {}{}", human_bytes(*verdict.headroom), in_words(*load),
      range.empty() ? "" : ". That margin covers the worst case: " + range);
}

void add_need(const Job& job, const std::optional<GpuLoad>& load, const Report& report,
              Verdict& verdict) {
  const std::optional<RunLoad> whole = rerun_load(job, format::Rerun::whole);
  if (whole && whole->is_whole) {
    verdict.needs = whole->load.peaks.reserved;
    const Report full = build_report(*whole->job);
    for (const MemoryReport& memory : full.memory) {
      if (memory.space == Space::device && memory.peaks.reserved == verdict.needs)
        verdict.full_peak = {memory, full.run};
    }
  } else if (load && job.failures.empty() && report.run.exit_code == 0U) {
    verdict.needs = load->peaks.reserved;
  }
}

}  // namespace

void add_verdict(const Job& job, Report& report) {
  RunReport& run = report.run;
  std::optional<GpuLoad> load = tightest_gpu(job);
  const std::optional<Extremes> extremes = extremes_of(job);
  Verdict& verdict = report.verdict.emplace();
  verdict.estimates = describe_estimates(job, run);
  add_caveats_of_estimates(verdict, run);
  // A value that was not computed is often why the job failed, so those come first.
  for (const EstimateReport& each : verdict.estimates) {
    if (!each.is_bounded()) verdict.reasons.push_back(in_words(each));
  }
  std::ranges::move(gaps_in(job, report, fatal_device_failure(job) != nullptr),
                    std::back_inserter(verdict.reasons));
  verdict.may_be_low = verdict.reasons;
  if (load) {
    if (extremes) allow_for_worst_case(*extremes, *load);
    verdict.capacity = load->capacity;
    verdict.peak_reserved = load->peaks.reserved;
    verdict.allowances = load->allowances;
    add_caveat_of_allowances(*load, run);
    add_caveat_of_convolutions(job, run);
  }
  add_need(job, load, report, verdict);
  if (extremes) add_range(job, *extremes, verdict);
  decide(job, load, extremes, verdict);
  if (verdict.answer == Verdict::fits && run.stopped_after)
    verdict.summary +=
        fmt::format(". That is for the first {}, and a larger batch later on needs more",
                    counted(*run.stopped_after, "step"));
  if (verdict.answer != Verdict::cannot_tell) return;
  verdict.summary = "cannot tell, because " + verdict.reasons.front();
  if (verdict.reasons.size() > 1)
    verdict.summary +=
        fmt::format(", and for {}", counted(verdict.reasons.size() - 1, "more reason"));
  if (load && principal_failure(job, Space::device) == nullptr && load->headroom() >= 0)
    verdict.summary += fmt::format(". As it ran, it left {} free", human_bytes(load->headroom()));
}

}  // namespace pinscope::analyzer
