#include "analyzer/findings/evidence.h"

#include <fmt/ranges.h>

#include <cstdlib>

#include "analyzer/report/describe.h"
#include "analyzer/report/module_groups.h"
#include "analyzer/report/reruns.h"

namespace pinscope::analyzer {
namespace {

constexpr std::size_t kRowsInASentence = 4;

// What a pinned block costs stays reserved. Elsewhere a user thinks of what tensors hold.
Bytes figure_of(const Sizes& peaks, Space space) {
  return space == Space::pinned ? peaks.reserved : peaks.allocated;
}

std::string largest_named(const std::vector<NamedBytes>& rows) {
  std::vector<std::string> parts;
  for (const NamedBytes& row : rows) {
    if (parts.size() == kRowsInASentence || row.bytes < rows.front().bytes / 50) break;
    parts.push_back(fmt::format("{} {}", row.name, human_bytes(row.bytes)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

Peak peak_in(const Job& job, const Process& process, const MemoryShare& share) {
  return {&process, &share, share.account.peak_tick, describe(job, process, share)};
}

Evidence::Evidence(const Job& recorded, const Report& described, const Job& failed,
                   const Evidence* whole)
    : job(recorded), report(described), predictor(recorded, failed), whole_(whole) {
  for (const Space space : kAllSpaces) {
    if (const auto [process, share] = fullest_share(job, space); process != nullptr)
      peaks_[index(space)] = peak_in(job, *process, *share);
  }
}

const Peak* Evidence::peak_of(Space space) const {
  return peaks_[index(space)] ? &*peaks_[index(space)] : nullptr;
}

const Peak* Evidence::model_peak() const {
  const Peak* device = peak_of(Space::device);
  const Peak* cpu = peak_of(Space::cpu);
  if (device == nullptr || cpu == nullptr) return device != nullptr ? device : cpu;
  return device->process->computed[index(Space::device)] >=
                 cpu->process->computed[index(Space::cpu)]
             ? device
             : cpu;
}

std::vector<const Peak*> Evidence::compute_peaks() const {
  std::vector<const Peak*> peaks = {peak_of(Space::device), peak_of(Space::cpu)};
  std::erase(peaks, nullptr);
  return peaks;
}

Finding Evidence::about(const Peak& peak) const {
  return {.space = peak.memory.space, .rank = rank_of(job, *peak.process), .tick = peak.tick};
}

Finding Evidence::about(LoaderId loader) const {
  return {.rank = rank_of(job, job[job[loader].process]),
          .where = describe(job, job[loader].site),
          .loader = loader};
}

std::vector<LoaderId> Evidence::loaders() const {
  std::vector<LoaderId> ids;
  for (std::size_t i = 1; i < job.loaders.size(); ++i) ids.push_back(static_cast<LoaderId>(i));
  return ids;
}

bool Evidence::is_short_of(const Peak& peak) const {
  const Job& on_card = recorded().on_card;
  if (peak.memory.space != Space::device) return false;
  // A job that catches its failures fills whatever card it gets.
  if (principal_failure(on_card, Space::device) != nullptr)
    return fatal_device_failure(on_card) != nullptr;
  return peak.memory.capacity && peak.memory.peaks.allocated > *peak.memory.capacity / 10 * 9;
}

Fix Evidence::fix_from(std::string change, const Prediction& prediction) const {
  Fix fix = {.change = std::move(change)};
  for (const Space space : kAllSpaces) {
    const Bytes before = figure_of(peaks_in(prediction.before, space), space);
    const Bytes after = figure_of(peaks_in(prediction.after, space), space);
    const Bytes difference = std::max(before, after) - std::min(before, after);
    if (difference >= kMiB && difference >= before / 50) {
      fix.effects.push_back({std::string(name_of(space)), static_cast<double>(before),
                             static_cast<double>(after), Effect::bytes, space});
      if (space == Space::device) fix.is_enough = prediction.fits;
    }
  }
  return fix;
}

Effect Evidence::effect_on_reserved(const Prediction& prediction) const {
  Bytes before = peaks_in(prediction.before, Space::device).reserved;
  if (const Failure* failure = principal_failure(recorded().on_card, Space::device))
    before = std::max(before, failure->held.reserved + failure->requested);
  return {"device reserved", static_cast<double>(before),
          static_cast<double>(peaks_in(prediction.after, Space::device).reserved)};
}

bool Evidence::needs_more_than_it_shows() const {
  const Job& further = whole_run(job);
  const std::optional<MemoryId> fullest = further.fullest(Space::device);
  return &further != &job && fullest &&
         further[*fullest].account.peaks.allocated >
             predictor.need().memory.peaks.allocated / 100 * 105;
}

bool Evidence::has_fusable_optimizer() const {
  return std::ranges::any_of(job.processes, [](const Process& process) {
    const auto optimizer = process.properties.find("optimizer");
    return optimizer != process.properties.end() &&
           (optimizer->second.starts_with("Adam ") || optimizer->second.starts_with("AdamW "));
  });
}

std::optional<Fix> Evidence::fix_by(std::string change, const std::string& whatif,
                                    const Change& settings) const {
  try {
    Fix fix = fix_from(std::move(change), predictor.predict(settings, {}));
    fix.whatif = whatif;
    if (std::ranges::any_of(fix.effects,
                            [](const Effect& effect) { return effect.after < effect.before; }))
      return fix;
  } catch (const Refusal&) {
    return std::nullopt;
  }
  return std::nullopt;
}

Fix Evidence::fix_by(std::string change, const std::function<void(Scenario&)>& edit) const {
  try {
    return fix_from(change, predictor.predict(edit, {}));
  } catch (const Refusal&) {
    return {.change = std::move(change)};
  }
}

bool Evidence::torch_is_at_least(int major, int minor) const {
  std::pair<int, int> version = {};
  char* end = nullptr;
  version.first = static_cast<int>(std::strtol(report.run.torch_version.c_str(), &end, 10));
  if (*end == '.') version.second = static_cast<int>(std::strtol(end + 1, nullptr, 10));
  return version >= std::pair(major, minor);
}

std::string Evidence::allocator_option(std::string_view option) const {
  for (const Process& process : job.processes) {
    for (const char* name : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
      const auto set = process.properties.find(name);
      if (set != process.properties.end() && !set->second.empty())
        return fmt::format("{}={},{}", name, set->second, option);
    }
  }
  return fmt::format("PYTORCH_CUDA_ALLOC_CONF={}", option);
}

Steps::Steps(const Evidence& evidence, const Process& process, std::optional<StepSign> sign) {
  if (sign) {
    marks_ = evidence.recorded().marks_of(process.id, *sign);
    marks_ends_ = ends_a_step(*sign);
  }
}

std::uint64_t Steps::before(Tick position) const {
  const auto next = std::ranges::partition_point(
      marks_, [&](const StepMark& mark) { return mark.tick < position; });
  return next == marks_.begin() ? 0 : std::prev(next)->number;
}

Tick Steps::end_after(Tick position) const {
  const auto next = std::ranges::partition_point(
      marks_, [&](const StepMark& mark) { return mark.tick < position; });
  return next == marks_.end() ? kLastTick : next->tick;
}

std::vector<StepMark> turns_of_a_loop(const Evidence& evidence, const Peak& peak) {
  constexpr std::size_t kLeastTurns = 5;
  if (peak.process->steps.best_sign()) return {};
  std::map<StackId, std::vector<StepMark>> by_stack;
  for (const Lifetime& block : evidence.blocks()) {
    if (!peak.has(block) || !belongs_to(block.purpose, Belonging::step, Belonging::batch)) continue;
    std::vector<StepMark>& marks = by_stack[block.context.stack];
    marks.push_back({block.born, marks.size() + 1});
  }
  std::vector<StepMark> fewest;
  for (const auto& [stack, marks] : by_stack) {
    if (marks.size() >= kLeastTurns && (fewest.empty() || marks.size() < fewest.size()))
      fewest = marks;
  }
  return fewest;
}

bool is_never_used(const Evidence& evidence, const ScenarioSave& save, const Steps& steps) {
  if (save.last_run.first != 0) return false;
  // A first step is projected without its backward pass.
  if (evidence.recorded().completion == Completion::from_model &&
      save.saved > evidence.recorded().fatal_failure->tick)
    return false;
  // A checkpoint holds its inputs in one graph and what it recomputes in another, and runs neither.
  const bool is_recomputed =
      evidence.blocks()[save.place].context.phase == Phase::backward && !save.saver.is_second_order;
  if (is_recomputed || evidence.job.code[save.saver.node].starts_with("_NoopSaveInputs"))
    return false;

  // The graph that was being built when something failed might have been used.
  constexpr std::uint64_t kMostCallsOfAStep = 4;
  const Steps calls(evidence, evidence.job[save.process], StepSign::model_call);
  const auto was_cut_off_at = [&](Tick end) {
    const Tick saved = save.saved;
    return saved < end && end < save.released && steps.between(saved, end) == 0 &&
           calls.between(saved, end) < kMostCallsOfAStep;
  };
  if (evidence.report.run.exit_code != 0U && was_cut_off_at(evidence.blocks().back().born))
    return false;
  return std::ranges::none_of(evidence.job.failures,
                              [&](const Failure& failure) { return was_cut_off_at(failure.tick); });
}

std::optional<SourceLocation> SiteTally::largest(const Job& job) const {
  std::optional<std::pair<SiteId, Bytes>> best;
  for (const auto& [site, bytes] : bytes_) {
    if (site != SiteId::none && (!best || bytes > best->second)) best = {site, bytes};
  }
  return best ? describe(job, best->first) : std::nullopt;
}

void SiteTally::add(const Context& context, Bytes bytes) {
  add(context.site, bytes);
  by_stack_[{context.site, context.stack}] += bytes;
}

void SiteTally::locate(const Job& job, Finding& finding) const {
  finding.where = largest(job);
  SiteTally libraries;
  for (const auto& [place, bytes] : by_stack_) {
    const Site& site = job.code[place.first];
    if (finding.where && site.line == finding.where->line &&
        job.code[site.file] == finding.where->file)
      libraries.add(library_site_of(job.code, {.stack = place.second, .site = place.first}), bytes);
  }
  finding.library_line = libraries.largest(job);
}

void keep_worse(std::optional<Finding>& worst, std::optional<Finding> other) {
  const auto weight = [](const Finding& finding) {
    return std::tuple(finding.severity, finding.seconds, finding.bytes);
  };
  if (other && (!worst || weight(*other) > weight(*worst))) worst = std::move(other);
}

void add_fix(Finding& finding, std::optional<Fix> fix, std::string remark) {
  if (!fix) return;
  if (!remark.empty()) fix->remark = std::move(remark);
  finding.fixes.push_back(std::move(*fix));
}

std::string share_of(Bytes part, Bytes whole) {
  return percent(static_cast<double>(part), static_cast<double>(whole));
}

std::string short_place(const SourceLocation& where) {
  return fmt::format("{}:{}", where.file.substr(where.file.rfind('/') + 1), where.line);
}

std::string largest_modules(const std::vector<NamedBytes>& modules) {
  std::vector<NamedBytes> rows;
  for (const ModuleGroup& group : grouped(modules)) {
    const NamedBytes& total = group.total;
    const std::string kind = group.kind();
    const std::string name = total.name.empty() ? "the model itself" : group.name();
    rows.push_back({kind.empty() ? name : fmt::format("{} ({})", name, kind), total.bytes});
  }
  return largest_named(rows);
}

std::string largest_roles(const MemoryReport& memory) {
  std::vector<NamedBytes> rows;
  rows.reserve(kRoleCount);
  for (std::size_t role = 0; role < index(Role::cached); ++role) {
    rows.push_back({std::string(name_of(static_cast<Role>(role))), memory.at_peak[role]});
  }
  std::ranges::stable_sort(rows, std::greater{}, &NamedBytes::bytes);
  return largest_named(rows);
}

}  // namespace pinscope::analyzer
