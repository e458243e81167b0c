#include "analyzer/findings/diagnose.h"

#include "analyzer/code/containers.h"
#include "analyzer/findings/detectors.h"
#include "analyzer/findings/remedies.h"
#include "analyzer/report/reruns.h"
#include "analyzer/report/tensors.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

constexpr std::array kDetectors = {
#define FINDING(name, ...) find_##name,
#include "analyzer/findings/registry.def"
#undef FINDING
};

bool is_a_limit(const Finding& finding) { return traits_of(finding.id).is_a_limit; }

// A limit is reached because of what fills that memory.
bool leads_to(const Finding& cause, const Finding& limit) {
  if (is_a_limit(cause) || !cause.space || cause.seconds || !traits_of(cause.id).fills_memory)
    return false;
  if (limit.id == FindingId::host_limit)
    return is_on_host(*cause.space) && cause.bytes >= limit.bytes / 5;
  // Freeing a little is no answer to a request for a lot, unless that little is all that is
  // missing.
  if (limit.id == FindingId::device_oom && cause.bytes < limit.bytes / 50 &&
      std::ranges::none_of(cause.fixes, [](const Fix& fix) { return fix.is_enough == true; }))
    return false;
  return cause.space == limit.space;
}

// What is enough comes first, and what is known not to be comes last.
int standing_of(const Fix& fix) {
  return fix.is_enough == true ? 0 : fix.is_enough == false ? 3 : fix.effects.empty() ? 2 : 1;
}

// Its fixes go to the finding that it is shown with, ahead of a limit's general ones.
void join(Finding& finding, Finding& leader) {
  finding.shown_with = leader.id;
  std::erase_if(finding.evidence, [&](const std::string& sentence) {
    return std::ranges::count(leader.evidence, sentence) != 0;
  });
  leader.severity = std::max(leader.severity, finding.severity);
  const bool is_of_the_gpu = leader.id == FindingId::device_oom && leader.space == Space::device;
  if (leader.id == FindingId::device_oom && !finding.fixes.empty()) {
    std::erase_if(leader.fixes, [](const Fix& fix) { return fix.effects.empty(); });
  }
  const bool goes_first =
      is_a_limit(leader) &&
      (!is_of_the_gpu || (traits_of(finding.id).is_a_fault && finding.severity != Severity::info));
  // What one evaluation collects has an end, so a smaller saving may well do.
  if (goes_first && is_of_the_gpu && finding.grows_without_end) only_put_off(leader.fixes);
  std::vector<Fix> first = goes_first ? finding.fixes : leader.fixes;
  // The remedies of a full GPU have been ranked, and have all that tuning would offer.
  const bool has_them = is_of_the_gpu && !goes_first && traits_of(finding.id).is_of_whole_step &&
                        !traits_of(finding.id).is_a_fault && !first.empty();
  for (const Fix& fix : goes_first ? leader.fixes : finding.fixes) {
    if (!has_them && std::ranges::count(first, fix.change, &Fix::change) == 0) first.push_back(fix);
  }
  std::ranges::stable_sort(first, {}, standing_of);
  leader.fixes = std::move(first);
}

// A fault that the job would fit without is what a full GPU is about.
void lead_with_fault(Finding& limit, const std::vector<Finding>& findings) {
  if (limit.id != FindingId::device_oom || limit.fixes.empty()) return;
  const auto has_the_fix = [&](const Finding& other) {
    return other.shown_with == limit.id && traits_of(other.id).is_a_fault &&
           std::ranges::count(other.fixes, limit.fixes.front().change, &Fix::change) != 0;
  };
  const auto fault = std::ranges::find_if(findings, has_the_fix);
  if (fault == findings.end() || fault->severity == Severity::info ||
      limit.fixes.front().is_enough == false)
    return;
  limit.kept_by = fault->kept_by;
  if (!fault->where || limit.fixes.front().is_enough != true) return;
  limit.hints.clear();
  limit.where = fault->where;
  limit.library_line = fault->library_line;
  // Several variables may keep a graph, and one line builds it.
  const auto unused = std::ranges::find(findings, FindingId::graph_without_backward, &Finding::id);
  if (unused != findings.end() && has_the_fix(*unused) && unused->where)
    limit.where = unused->where;
}

// What grows is also kept, and the rate says more.
void drop_repetition(std::vector<Finding>& findings) {
  const auto growth = std::ranges::find(findings, FindingId::steady_growth, &Finding::id);
  if (growth == findings.end()) return;
  const auto models = std::ranges::find(findings, FindingId::earlier_models, &Finding::id);
  if (models != findings.end() && growth->space == models->space &&
      growth->bytes <= 2 * models->bytes) {
    findings.erase(growth);
    return;
  }
  // The limit on mappings comes long before the one on bytes.
  if (growth->space == Space::pinned &&
      std::ranges::count(findings, FindingId::pinned_mappings, &Finding::id) != 0) {
    findings.erase(growth);
    return;
  }
  if (growth->space != Space::device) return;
  std::erase_if(findings, [grown = growth->bytes](const Finding& other) {
    return other.id == FindingId::kept_tensors && other.bytes <= 2 * grown;
  });
}

// It is for growth that nothing else explains.
void drop_explained_growth(std::vector<Finding>& findings) {
  const auto growth = std::ranges::find(findings, FindingId::host_growth, &Finding::id);
  Bytes explained = 0;
  for (const Finding& other : findings) {
    if (other.space == Space::heap || other.id == FindingId::worker_copy_on_write)
      explained += other.id != FindingId::host_growth ? other.bytes : 0;
  }
  if (growth != findings.end() && explained >= growth->bytes / 2) findings.erase(growth);
}

void add_lines_that_keep(const CodeTable& code, Finding& finding) {
  if (finding.kept_by.empty()) return;
  const std::string keepers = " and " + finding.kept_by + " and ";
  std::set<Insertion> insertions;
  for (std::size_t id = 1; id < code.keepers().size(); ++id) {
    const std::string words = in_words(code, static_cast<KeeperId>(id));
    if (contains_any(keepers, {" and " + words + " and "}))
      std::ranges::move(insertions_for(code, code.keepers()[id]),
                        std::inserter(insertions, insertions.end()));
  }
  for (const auto& [site, container, functions] : insertions) {
    const std::string_view text = code.source(site);
    const SourceLocation line = {code[site.file], site.line,
                                 std::string(text.substr(0, text.find("  #")))};
    if (finding.where && finding.where->file == line.file && finding.where->line == line.line)
      continue;
    finding.evidence.push_back(fmt::format(
        "{} {}, with `{}`.", short_place(line),
        container == kCache           ? "declares the cache"
        : container.ends_with(kHooks) ? "registers the hook"
                                      : "adds to " + container.substr(container.starts_with('.')),
        line.text));
  }
}

void join_by_cause(std::vector<Finding>& findings) {
  std::vector<std::optional<FindingId>> wishes;
  wishes.reserve(findings.size());
  for (Finding& finding : findings) wishes.push_back(std::exchange(finding.shown_with, {}));
  for (std::size_t i = findings.size(); i-- > 0;) {
    Finding& finding = findings[i];
    auto leader = std::ranges::find_if(findings, [&](const Finding& other) {
      return is_a_limit(other) && leads_to(finding, other);
    });
    if (leader == findings.end()) {
      leader = std::ranges::find_if(findings, [&](const Finding& other) {
        return other.id == wishes[i] && other.space == finding.space;
      });
    }
    if (leader == findings.end()) continue;
    for (Finding& follower : findings) {
      if (follower.shown_with == finding.id) follower.shown_with = leader->id;
    }
    join(finding, *leader);
  }
}

}  // namespace

std::vector<Finding> diagnose(const Job& job, const Report& report) {
  const Job& finished = finished_run(job);
  std::optional<Report> of_finished;
  std::optional<Evidence> whole;
  if (&finished != &job) whole.emplace(finished, of_finished.emplace(build_report(finished)), job);
  const Evidence evidence(job, report, job, whole ? &*whole : nullptr);

  std::vector<Finding> findings;
  for (std::size_t i = 0; i < kDetectors.size(); ++i) {
    const bool is_of_other_run = whole && kFindings[i].is_of_whole_step;
    std::optional<Finding> finding = kDetectors[i](is_of_other_run ? *whole : evidence);
    if (!finding) continue;
    finding->id = static_cast<FindingId>(i);
    add_lines_that_keep((is_of_other_run ? finished : job).code, *finding);
    if (is_of_other_run) {
      finding->tick = 0;
      if (index(finding->loader) >= job.loaders.size()) finding->loader = LoaderId::none;
    }
    findings.push_back(std::move(*finding));
  }
  drop_repetition(findings);
  drop_explained_growth(findings);
  join_by_cause(findings);
  for (Finding& finding : findings) {
    lead_with_fault(finding, findings);
    finding.evidence.insert(finding.evidence.end(), finding.hints.begin(), finding.hints.end());
  }
  // Seconds and bytes cannot be weighed against each other. A limit comes first, then growth, which
  // leads to one, and then lost time. What is only for information keeps the order above, in which
  // faults come before tuning.
  std::ranges::stable_sort(findings, std::greater{}, [](const Finding& finding) {
    const bool grows =
        finding.id == FindingId::steady_growth && finding.bytes >= 4 * kWorthAWarning;
    return std::tuple(finding.severity, is_a_limit(finding), grows, finding.seconds.has_value(),
                      finding.seconds || finding.severity == Severity::info ? 0 : finding.bytes);
  });
  std::vector<Finding> ordered;
  for (const Finding& leader : findings) {
    if (leader.shown_with) continue;
    ordered.push_back(leader);
    std::ranges::copy_if(findings, std::back_inserter(ordered),
                         [&](const Finding& other) { return other.shown_with == leader.id; });
  }
  return ordered;
}

}  // namespace pinscope::analyzer
