#include "analyzer/report/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "analyzer/model/quantities.h"
#include "analyzer/report/inventions.h"

namespace pinscope::analyzer {
namespace {

// Ranges from public reports, not measured here.
constexpr Bytes kLeastContext = 300 * kMiB;
constexpr Bytes kMostContext = kGiB;
constexpr Bytes kLeastCommunicator = 100 * kMiB;
constexpr Bytes kMostCommunicator = kGiB;
// No card is this small, so such a size stands for what is left to PyTorch.
constexpr Bytes kSmallestCard = 2 * kGiB;

struct GpuLoad {
  const Memory* memory = nullptr;
  Sizes peaks;
  Bytes capacity = 0;
  std::size_t contexts = 0;
  std::size_t communicators = 0;
  Bytes estimated = 0;  // part of the peaks
  std::vector<Allowance> allowances;

  Bytes allowed(Bytes Allowance::* bound) const {
    Bytes sum = 0;
    for (const Allowance& allowance : allowances) sum += allowance.*bound;
    return sum;
  }
  std::int64_t headroom() const {
    return static_cast<std::int64_t>(capacity - peaks.reserved - allowed(&Allowance::most));
  }
};

void add_allowances(const Job& job, GpuLoad& load) {
  if (load.capacity >= kSmallestCard) {
    load.allowances.push_back(
        {load.contexts == 1 ? "the CUDA context" : counted(load.contexts, "CUDA context"),
         load.contexts * kLeastContext, load.contexts * kMostContext});
    // Groups within a host often share their buffers.
    if (load.communicators != 0)
      load.allowances.push_back(
          {"NCCL's buffers", kLeastCommunicator, load.communicators * kMostCommunicator});
  }
  std::set<std::string> libraries;
  std::map<std::string, Bytes> estimates;
  for (const auto& [made_up, use] : job.invented) {
    if (made_up.invention == format::Invention::workspace)
      libraries.insert(job.code[made_up.subject]);
    if (made_up.invention == format::Invention::buffer)
      estimates[job.code[made_up.subject]] += use.bytes;
  }
  // A workspace lasts for one call, and is seldom more than that call's input and output.
  Bytes largest = 0;
  for (const Holding& holder : job.ledger[load.memory->account].holders_at_peak) {
    if (holder.purpose < Purpose::communication) largest = std::max(largest, holder.allocated);
  }
  if (!libraries.empty())
    load.allowances.push_back(
        {fmt::format("workspaces of {}", fmt::join(libraries, " and ")), 0, 2 * largest, true});
  for (const auto& [what, bytes] : estimates) {
    load.allowances.push_back(
        {fmt::format("an error in the estimate of {}", what), 0, bytes, true});
    load.estimated += bytes;
  }
}

std::optional<GpuLoad> tightest_gpu(const Job& job) {
  std::map<std::size_t, GpuLoad> loads;
  for (const Process& process : job.processes) {
    for (const MemoryShare& share : process.memories) {
      const Memory& memory = job.memories[share.memory];
      if (memory.space != Space::device || !memory.capacity) continue;
      GpuLoad& load = loads
                          .try_emplace(share.memory, &memory, job.ledger[memory.account].peaks,
                                       *memory.capacity)
                          .first->second;
      ++load.contexts;
      load.communicators +=
          std::ranges::count_if(process.communicators, [&](const Communicator& c) {
            return c.size != 1U && (c.device == share.device || !c.device);
          });
    }
  }
  std::optional<GpuLoad> tightest;
  for (auto& [place, load] : loads) {
    add_allowances(job, load);
    if (load.peaks.reserved != 0 && (!tightest || load.headroom() < tightest->headroom()))
      tightest = load;
  }
  return tightest;
}

// Returns the reasons for doubt among them.
std::vector<std::string> add_caveats_of_reads(const Job& job, RunReport& run, Verdict& verdict) {
  constexpr std::size_t kMostCaveats = 100;
  constexpr std::size_t kMostHarmless = 3;
  std::vector<std::string> doubts;
  std::vector<std::string> harmless;
  for (const MadeUpRead& read : made_up_reads(job, run)) {
    if (read.is_harmless) {
      harmless.push_back(fmt::format("{} at {}", read.reader, read.place));
    } else if (doubts.size() < kMostCaveats) {
      doubts.push_back(fmt::format(
          read.gives_a_shape
              ? fmt::runtime("{} at {} takes a shape from values on the GPU")
              : fmt::runtime("{} at {} reads values that may decide a shape or a branch"),
          read.reader, read.place));
      run.caveats.push_back(
          fmt::format("{}, and those were made up ({}).", doubts.back(), read.value));
    }
  }
  verdict.harmless_reads = harmless;
  if (harmless.empty()) return doubts;
  const std::size_t more = harmless.size() - std::min(harmless.size(), kMostHarmless);
  harmless.resize(harmless.size() - more);
  run.caveats.push_back(
      fmt::format("Values that look only logged or checked were made up, and are taken to change "
                  "no memory: {}{}.",
                  fmt::join(harmless, ", "),
                  more != 0 ? fmt::format(" and {} more, which the JSON lists", more) : ""));
  return doubts;
}

void add_caveat_of_allowances(const GpuLoad& load, RunReport& run) {
  std::vector<std::string> parts;
  parts.reserve(load.allowances.size());
  for (const Allowance& each : load.allowances) {
    parts.push_back(fmt::format("{} to {} for {}", each.least == 0 ? "up" : human_bytes(each.least),
                                human_bytes(each.most), each.what));
  }
  if (!parts.empty())
    run.caveats.push_back(
        fmt::format("Beyond the figures, the verdict allows {}.", fmt::join(parts, "; ")));
  if (load.capacity < kSmallestCard) {
    run.caveats.emplace_back(
        "No allowance is made for the CUDA context or NCCL: a size this small is taken as what is "
        "left to PyTorch.");
  }
}

// Why the run may have ended before its peak.
std::vector<std::string> gaps_in(const Job& job, const RunReport& run, bool ran_out) {
  std::vector<std::string> gaps;
  for (const auto& [kind, text] : job.run.notes) {
    if (kind == "unsupported") gaps.push_back(text.substr(0, text.find(", so")));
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

std::string request_in_words(const Failure& failure) {
  return failure.requested != 0 ? "asking for " + human_bytes(failure.requested)
                                : "in a call to CUDA or one of its libraries";
}

// Empty unless it is sure not to fit.
std::string shortfall_of(const Job& job, const GpuLoad& load, const Failure* failure) {
  const Outcome outcome = failure != nullptr ? outcome_of(job, *failure) : Outcome::unknown;
  // Such a job fills whatever card it gets, so its peak says nothing of what it needs.
  if (outcome == Outcome::recovered) return {};
  if (failure != nullptr && (load.estimated == 0 || failure->held.allocated + failure->requested >
                                                        load.capacity + load.estimated)) {
    return fmt::format("it ran out of memory {}, with {} reserved of {}{}{}",
                       request_in_words(*failure), human_bytes(failure->held.reserved),
                       human_bytes(failure->limit.value_or(load.capacity)),
                       failure->limit ? " that its memory fraction allows" : "",
                       outcome == Outcome::gave_up ? fmt::format(". {}", in_words(outcome)) : "");
  }
  const Bytes least = load.allowed(&Allowance::least);
  if (load.peaks.allocated + least <= load.capacity + load.estimated) return {};
  return fmt::format("its tensors take {} of {}, and at least {} more is needed beside them",
                     human_bytes(load.peaks.allocated), human_bytes(load.capacity),
                     human_bytes(least));
}

void decide(const Job& job, const GpuLoad& load, const Failure* failure, Verdict& verdict) {
  const std::string shortfall = shortfall_of(job, load, failure);
  if (!shortfall.empty()) {
    verdict.answer = Verdict::does_not_fit;
    verdict.summary = "does not fit: " + shortfall;
    if (!verdict.reasons.empty())
      verdict.summary += ". That is so unless the notes' made-up values misled it";
    return;
  }
  const Bytes allowed = load.allowed(&Allowance::most);
  const std::string figures = fmt::format(
      "{} reserved{} of {}", human_bytes(load.peaks.reserved),
      allowed != 0 ? fmt::format(" and up to {} allowed for,", human_bytes(allowed)) : "",
      human_bytes(load.capacity));
  if (failure != nullptr) {
    verdict.reasons.insert(
        verdict.reasons.begin(),
        fmt::format("it ran out of memory {}, {}", request_in_words(*failure),
                    is_fatal(job, *failure) ? "by less than what was estimated"
                                            : "caught the error, recovered and went on"));
  } else if (load.headroom() < 0) {
    verdict.reasons.push_back("it is too close to the limit, with " + figures);
  }
  if (!verdict.reasons.empty()) return;
  verdict.answer = Verdict::fits;
  verdict.headroom = load.headroom();
  verdict.summary =
      fmt::format("fits, with {} of headroom: {}", human_bytes(*verdict.headroom), figures);
}

}  // namespace

void add_verdict(const Job& job, Report& report) {
  RunReport& run = report.run;
  const std::optional<GpuLoad> load = tightest_gpu(job);
  const Failure* failure = principal_failure(job, Space::device);
  Verdict& verdict = report.verdict.emplace();
  // A made-up value is often why the job failed, so those come first.
  verdict.reasons = add_caveats_of_reads(job, run, verdict);
  std::ranges::move(gaps_in(job, run, failure != nullptr && is_fatal(job, *failure)),
                    std::back_inserter(verdict.reasons));
  verdict.may_be_low = verdict.reasons;
  if (load) {
    verdict.capacity = load->capacity;
    verdict.peak_reserved = load->peaks.reserved;
    verdict.allowances = load->allowances;
    add_caveat_of_allowances(*load, run);
    decide(job, *load, failure, verdict);
  } else if (failure != nullptr && is_fatal(job, *failure)) {
    verdict.answer = Verdict::does_not_fit;
    verdict.summary = fmt::format("does not fit: its first request, for {}, failed",
                                  human_bytes(failure->requested));
    if (outcome_of(job, *failure) == Outcome::gave_up)
      verdict.summary += fmt::format(". {}", in_words(Outcome::gave_up));
  } else {
    verdict.reasons.emplace_back("the job put nothing on a GPU");
  }
  if (verdict.answer != Verdict::cannot_tell) return;
  verdict.summary = "cannot tell, because " + verdict.reasons.front();
  if (verdict.reasons.size() > 1)
    verdict.summary +=
        fmt::format(", and for {}", counted(verdict.reasons.size() - 1, "more reason"));
  if (load && failure == nullptr && load->headroom() >= 0)
    verdict.summary += fmt::format(". As it ran, it left {} free", human_bytes(load->headroom()));
}

}  // namespace pinscope::analyzer
