// An allocation failed: what the job needs, why, and what would make it fit.

#include <set>

#include "analyzer/findings/causes.h"
#include "analyzer/findings/detectors.h"
#include "analyzer/findings/rank_homes.h"
#include "analyzer/findings/remedies.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/module_groups.h"
#include "analyzer/report/post_mortem.h"
#include "analyzer/report/words.h"
#include "text/shell.h"

namespace pinscope::analyzer {
namespace {

std::string place_of(const FailureReport& failure, const RunReport& run, bool is_first_step) {
  const MomentReport& moment = failure.moment;
  std::string text = moment.phase == Phase::unknown ? "" : " " + in_words(moment, run);
  if (moment.stage == Stage::training && moment.phase == Phase::forward && moment.step)
    text = fmt::format(" in forward of step {}", is_first_step ? 1 : *moment.step);
  if (failure.module && !failure.module->empty())
    text += ", in module " + module_in_words(*failure.module);
  if (failure.node) text += fmt::format(" (autograd node {})", *failure.node);
  return text;
}

std::string about_free_blocks(const FreeBlocks& free, Bytes requested, Bytes room) {
  if (free.total == 0) return "Nothing was cached: all that was reserved was in use.";
  const std::string sizes = fmt::format("{} was cached, and the largest free block was {}",
                                        human_bytes(free.total), human_bytes(free.largest));
  if (free.total + room < requested)
    return sizes + ". Even in one piece, that would not have sufficed.";
  return fmt::format(
      "{}. In one piece{} it would have sufficed, but {}.", sizes,
      free.total < requested
          ? fmt::format(" with the {} that could still be reserved", human_bytes(room))
          : "",
      why_unusable(free));
}

// "the job needs 26.02 GiB, and the GPU has room for 21.50 GiB". Empty where that would not explain
// it.
std::string need_of(const Evidence& whole) {
  constexpr std::array<std::string_view, 4> kBounds = {"", "about ", "at least ", "at least "};
  const std::optional<Bytes> room = whole.recorded().room;
  if (!room) return {};
  const Bytes need = whole.predictor.need().memory.peaks.allocated;
  if (need <= room) return {};
  return fmt::format(
      "the job needs {}{}, and the GPU has room for {}",
      whole.needs_more_than_it_shows() ? "more than " : kBounds[index(whole.recorded().completion)],
      human_bytes(need), human_bytes(*room));
}

std::string message_of(const Failure& failure, const std::string& place) {
  const std::string size = human_bytes(failure.requested);
  if (failure.space == Space::pinned)
    return fmt::format("pinned host memory, not the GPU, ran out: {} was refused{}", size, place);
  if (failure.missing_for_nccl != 0)
    return fmt::format("device {} had no room for NCCL's buffers{}", failure.device.value_or(0),
                       place);
  if (failure.requested == 0)
    return fmt::format("device {} had no memory left for CUDA or one of its libraries",
                       failure.device.value_or(0));
  return fmt::format("device {} could not give {}{}", failure.device.value_or(0), size, place);
}

std::string state_at(const Job& job, const Failure& failure, const MemoryReport& held,
                     Outcome outcome) {
  const std::optional<Bytes> capacity = held.capacity;
  std::string state =
      fmt::format("{} was allocated and {} reserved", human_bytes(failure.held.allocated),
                  human_bytes(failure.held.reserved));
  if (capacity) state += ", of " + human_bytes(*capacity);
  if (held.withheld != 0)
    state += fmt::format(". The CUDA context and any buffers of NCCL take about {} of that",
                         human_bytes(held.withheld));
  if (failure.limit)
    state += fmt::format(". The job's memory fraction limits PyTorch to {}",
                         human_bytes(*failure.limit));
  if (failure.driver_free && !is_dry_run(job)) {
    state += fmt::format(". The driver had {} free", human_bytes(*failure.driver_free));
    if (const Bytes known = *failure.driver_free + failure.held.reserved; capacity > known)
      state += fmt::format(", so the CUDA context, libraries and any other processes held {}",
                           human_bytes(*capacity - known));
  }
  if (outcome != Outcome::unknown) state += fmt::format(". {}", in_words(outcome));
  if (job.failure_count > 1)
    state += fmt::format(". {} failed in all", counted(job.failure_count, "request"));
  return state + ".";
}

// Why this rank, and not the others.
void compare_with_other_ranks(const Evidence& evidence, const Failure& failure,
                              const MemoryReport& held, Finding& finding) {
  std::vector<RankHome> others = homes_of(evidence.job, Space::device);
  std::set<ProcessId> failed;
  for (const Failure& each : evidence.job.failures) failed.insert(each.moment.process);
  const std::size_t ranks = others.size();
  std::erase_if(others, [&](const RankHome& home) { return failed.contains(home.process->id); });
  if (ranks < 2 || !finding.rank) return;
  if (others.empty()) {
    finding.evidence.emplace_back("Every rank ran out.");
    return;
  }
  std::ranges::sort(others, {}, &RankHome::peak);
  const RankHome& median = others[others.size() / 2];
  const Bytes needed = failure.held.allocated + failure.requested;
  std::string text = fmt::format(
      "Rank {} needed {}. Rank {}, {} that did not run out, peaked at {}.", *finding.rank,
      human_bytes(needed), median.rank,
      others.size() == 1 ? "the one" : fmt::format("the median of the {}", others.size()),
      human_bytes(median.peak));
  const MemoryReport extra =
      roles_beyond(held, peak_in(evidence.job, *median.process, *median.share).memory);
  if (needed > median.peak && extra.peaks.allocated >= needed / 20)
    text += fmt::format(" Beyond that, rank {} held: {}.", *finding.rank, largest_roles(extra));
  finding.evidence.push_back(text);
}

// What else was on the card. False if nothing is known of that.
bool add_other_holders(const Evidence& evidence, const Failure& failure, const MemoryReport& held,
                       Finding& finding) {
  Bytes reserved = 0;
  std::size_t guests = 0;
  for (const Process& process : evidence.job.processes) {
    for (const MemoryShare& share : process.memories) {
      if (share.memory != failure.memory || process.id == failure.moment.process ||
          process.ended < failure.tick)
        continue;
      ++guests;
      reserved += share.account.peaks.reserved;
    }
  }
  if (guests != 0) {
    finding.evidence.push_back(
        fmt::format("{} of the job used this GPU too, with a CUDA context and up to {} reserved.",
                    counted(guests, "other process", "other processes"), human_bytes(reserved)));
  }
  const auto card = std::ranges::find_if(evidence.report.memory, [&](const MemoryReport& memory) {
    return memory.gpu_uuid == held.gpu_uuid && memory.host == held.host && memory.outside &&
           memory.outside->nvml;
  });
  if (card == evidence.report.memory.end()) return false;
  finding.evidence.push_back("At its fullest sample, " + in_words(*card->outside));
  return true;
}

// A job that makes more backward passes than usual after a failure has split that batch.
bool was_retried(const Evidence& evidence, const Failure& failure) {
  const Process& process = evidence.job[failure.moment.process];
  const Steps steps(evidence, process, StepSign::optimizer);
  const Steps passes(evidence, process, StepSign::backward);
  const Tick end = steps.end_after(failure.tick);
  if (end == kLastTick) return false;
  std::uint64_t usual = UINT64_MAX;
  Tick begin = 0;
  for (const StepMark& mark : steps.marks())
    usual = std::min(usual, passes.between(std::exchange(begin, mark.tick), mark.tick));
  return passes.between(failure.tick, end) > usual;
}

std::string dry_run_command(const Evidence& evidence, const Failure& failure) {
  constexpr std::uint64_t kStepsPastFailure = 3;
  const Memory& card = evidence.job[failure.memory];
  const auto gpus = std::ranges::count_if(evidence.job.memories, [&](const Memory& memory) {
    return memory.space == Space::device && memory.host == card.host;
  });
  const std::uint64_t steps = failure.moment.steps[StepSign::optimizer];
  return fmt::format("pinscope run --dry-run={}MiB{} --steps {} -- {}", *card.capacity / kMiB,
                     gpus > 1 ? fmt::format(" --gpus {}", gpus) : "", steps + kStepsPastFailure,
                     shell_command(evidence.report.run.command));
}

std::vector<Cause> causes_of(const Evidence& evidence, const Failure& failure) {
  const Evidence& whole = evidence.whole_step();
  std::vector<Cause> causes;
  if (std::optional<Cause> change = difference_from_earlier_steps(evidence, failure))
    causes.push_back(std::move(*change));
  // In a batch that is too large, everything is. And no tensor is to blame for the gaps between
  // them.
  const bool is_explained = (!causes.empty() && causes.front().fix) || !whole.recorded().room ||
                            whole.predictor.need().memory.peaks.allocated <= whole.recorded().room;
  if (is_explained) return causes;
  std::optional<Cause> tensors = collected_outputs(evidence, failure);
  for (const auto other : {repeated_casts, late_conversion, summed_losses, unrolled_loop,
                           largest_tensors, double_precision}) {
    if (!tensors) tensors = other(whole);
  }
  if (const std::string idle = idle_checkpointing(whole.job); !idle.empty()) {
    causes.push_back({.sentence = fmt::format("The {} has gradient_checkpointing set, but it is in "
                                              "eval mode, where such models checkpoint nothing.",
                                              idle)});
  }
  if (tensors) causes.push_back(std::move(*tensors));
  return causes;
}

void add_remedies(const Evidence& evidence, const Failure& failure,
                  const std::vector<Cause>& causes, Finding& finding) {
  const Evidence& whole = evidence.whole_step();
  const Completion completion = whole.recorded().completion;
  // Any saving would only put off the failure, by a time that is not known.
  if (completion != Completion::whole &&
      (std::ranges::any_of(causes, &Cause::is_growth) ||
       (failure.context.stage != Stage::training && whole.needs_more_than_it_shows())))
    return;
  std::ranges::move(ranked_remedies(whole, causes.empty() ? std::nullopt : causes.back().width),
                    std::back_inserter(finding.fixes));
  if (failure.context.stage == Stage::training && std::ranges::any_of(causes, &Cause::is_growth)) {
    only_put_off(finding.fixes);
    return;
  }
  const MemoryReport& need = whole.predictor.need().memory;
  const auto of = [&](Role role) { return need.at_peak[index(role)]; };
  const Bytes state = of(Role::parameters) + of(Role::gradients) + of(Role::optimizer_state) +
                      of(Role::ddp_buckets);
  if (state != 0 && whole.recorded().room &&
      need.peaks.allocated > *whole.recorded().room + state && causes.empty() &&
      evidence.job.failures.size() == 1 && evidence.report.run.mode != Mode::import) {
    finding.hints.push_back(
        fmt::format("More GPUs would not help by themselves: DDP repeats all this on each, and "
                    "FSDP divides only the {} of weights, gradients and optimizer state.",
                    human_bytes(state)));
  }
  // Splitting a sample is seldom possible, and then only a smaller model is left.
  const std::optional<LoaderId> loader = whole.predictor.main_loader();
  const bool has_one_sample = loader && whole.job[*loader].settings.batch_size == 1U;
  if (std::ranges::all_of(finding.fixes,
                          [&](const Fix& fix) {
                            return fix.is_enough == false ||
                                   (has_one_sample &&
                                    fix.whatif.find("accumulate=") != std::string::npos);
                          }) &&
      whole.recorded().room) {
    finding.hints.emplace_back(
        "To find how large a setting of the model or the data can be, such as a width, a length or "
        "l_max, use pinscope fit.");
  }
  if (completion == Completion::whole) return;
  constexpr std::array<std::string_view, 4> kBases = {
      "", "its rest is projected from the step before",
      "its rest is projected from the layers and the optimizer, and the figures are the least that "
      "it needs",
      "the figures are the least that it needs"};
  finding.evidence.push_back(
      fmt::format("The step did not finish, so {}.", kBases[index(completion)]));
  if (evidence.report.run.mode == Mode::real && evidence.job[failure.memory].capacity)
    finding.evidence.back() +=
        " For exact figures, with no GPU, run: " + dry_run_command(evidence, failure);
}

}  // namespace

std::optional<Finding> find_device_oom(const Evidence& evidence) {
  const std::optional<PostMortem>& post_mortem = evidence.report.post_mortem;
  if (!post_mortem || !post_mortem->failure) return std::nullopt;
  const Failure& failure = evidence.job.failures[*post_mortem->failure];
  const FailureReport& described = evidence.report.out_of_memory[*post_mortem->failure];
  if (failure.space != Space::device && failure.space != Space::pinned) return std::nullopt;
  const MemoryReport& held = post_mortem->memory.front();
  const bool is_pinned = failure.space == Space::pinned;
  const bool has_recovered = described.outcome == Outcome::recovered;

  Finding finding = {.severity = has_recovered ? Severity::warning : Severity::error,
                     .space = failure.space,
                     .rank = rank_of(evidence.job, evidence.job[failure.moment.process]),
                     .bytes = failure.requested,
                     .where = described.where,
                     .tick = failure.tick};
  const bool is_ranked = !is_pinned && !has_recovered;
  const std::string need = is_ranked ? need_of(evidence.whole_step()) : "";
  const std::string place =
      place_of(described, evidence.report.run, is_in_first_step(evidence, failure));
  finding.message = need.empty() ? message_of(failure, place)
                                 : fmt::format("{}; it ran out asking for {}{}", need,
                                               human_bytes(failure.requested), place);
  finding.library_line =
      describe(evidence.job, library_site_of(evidence.job.code, failure.context));
  const std::vector<Cause> causes = is_ranked ? causes_of(evidence, failure) : std::vector<Cause>{};
  for (const Cause& cause : causes) {
    finding.evidence.push_back(cause.sentence);
    add_fix(finding, cause.fix);
    if (!cause.where) continue;
    finding.where = cause.where;
    finding.library_line = cause.library_line;
  }
  if (const std::optional<Verdict>& verdict = evidence.report.verdict;
      verdict && verdict->needs_at_least && verdict->needs_at_most &&
      verdict->needs_at_least != verdict->needs_at_most) {
    finding.evidence.push_back(
        fmt::format("These figures rest on sizes that the dry run estimated. With the real values, "
                    "the job may need from {} to {}.",
                    human_bytes(*verdict->needs_at_least), human_bytes(*verdict->needs_at_most)));
  }
  // What was live and cached when it failed explains nothing of a job that needs more than there
  // is.
  if (need.empty() || evidence.report.run.mode == Mode::real || failure.limit)
    finding.evidence.push_back(state_at(evidence.job, failure, held, described.outcome));
  const MemoryReport& peak = need.empty() ? held : evidence.whole_step().predictor.need().memory;
  if (peak.peaks.allocated != 0)
    finding.evidence.push_back(fmt::format("By role: {}.", largest_roles(peak)));
  if (!peak.by_module.empty() && causes.empty())
    finding.evidence.push_back(fmt::format("By module: {}.", largest_modules(peak.by_module)));
  if (post_mortem->free_blocks && need.empty() && !evidence.whole_step().needs_more_than_it_shows())
    finding.evidence.push_back(about_free_blocks(*post_mortem->free_blocks, failure.requested,
                                                 room_at(evidence.job, failure)));
  if (!is_pinned) compare_with_other_ranks(evidence, failure, held, finding);
  const bool knows_card = !is_pinned && add_other_holders(evidence, failure, held, finding);
  if (!knows_card && !failure.driver_free &&
      held.capacity > failure.held.reserved + failure.requested + kGiB &&
      evidence.report.run.mode == Mode::real) {
    finding.evidence.emplace_back(
        "The GPU had room beside this process's tensors: other processes or libraries took it, or "
        "a memory fraction is set.");
  }
  const bool is_over_the_card = held.capacity && failure.requested > *held.capacity;
  if (is_over_the_card) {
    finding.evidence.emplace_back(
        "This one tensor is larger than the whole GPU, so freeing others cannot help.");
  }
  if (failure.requested == 0 && failure.held.reserved > failure.held.allocated + kGiB / 4) {
    finding.fixes.push_back(
        {"call torch.cuda.empty_cache() before this line",
         {},
         fmt::format("PyTorch keeps {} cached, and only its own allocator can use that",
                     human_bytes(failure.held.reserved - failure.held.allocated))});
  } else if (is_ranked) {
    add_remedies(evidence, failure, causes, finding);
    if (std::ranges::any_of(causes, &Cause::is_second_choice) && finding.fixes.size() > 1 &&
        finding.fixes[1].is_enough == true)
      std::swap(finding.fixes[0], finding.fixes[1]);
  } else if (!is_pinned && was_retried(evidence, failure)) {
    finding.severity = Severity::info;
    finding.fixes.push_back(
        {"split such batches before trying them", {}, "which saves the pass that fails"});
  } else if (!is_pinned) {
    add_fix(finding, smaller_batch(evidence));
  } else if (const std::optional<LoaderId> loader = evidence.predictor.main_loader();
             loader && !held.batches.empty()) {
    add_fix(finding, shallower_queues(evidence, *loader));
    add_fix(finding, evidence.fix_by("pin_memory=False", "pin_memory=false",
                                     {.loader_settings = {.pin_memory = false}}));
  }
  if (finding.fixes.empty()) {
    finding.fixes.push_back(
        {is_pinned ? "pin less: keep this tensor in pageable memory, or copy it "
                     "through a small pinned buffer"
         : failure.requested == 0
             ? "leave more of the GPU free: CUDA and its libraries take memory outside PyTorch"
         : is_over_the_card ? "make this tensor in parts"
                            : "make this tensor in parts, or free the largest holders first"});
  }
  return finding;
}

}  // namespace pinscope::analyzer
