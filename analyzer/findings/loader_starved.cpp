// The loop waits for data: for storage, for computing in the fetch, for a core, or for the
// hand-over.

#include <fmt/ranges.h>

#include <cmath>

#include "analyzer/findings/detectors.h"
#include "analyzer/report/describe.h"
#include "analyzer/report/loader_pace.h"

namespace pinscope::analyzer {
namespace {

constexpr double kLeastSeconds = 0.5;
constexpr std::uint32_t kMostWorkers = 32;
constexpr const char* kPrepareOnce = "prepare the samples once and store them, or do it on the GPU";

// In seconds for each batch.
struct Pace {
  double fetch = 0;
  double computing = 0;  // the part of the fetch that needs a core, or waits for one
  double on_cpu = 0;
  double step = 0;
  double now = 0;

  double runnable() const { return computing - on_cpu; }
  double blocked() const { return fetch - computing; }
};

// That the job may use, within its cgroup's quota.
double cores_of(const Evidence& evidence, const Loader& loader) {
  const double cores = evidence.job[loader.process].cores.value_or(kMostWorkers);
  const std::uint32_t quota = loader.cores.quota_millicores;
  return quota != 0 ? std::min(cores, quota / 1000.0) : cores;
}

LineTimes sum_of_lines(const Loader& loader) {
  LineTimes sum;
  for (const auto& [site, times] : loader.lines)
    sum = {sum.cpu + times.cpu, sum.reading + times.reading, sum.blocked + times.blocked};
  return sum;
}

Pace pace_of(const Loader& loader) {
  const FetchTimes& fetches = loader.fetches;
  const auto batches = static_cast<double>(loader.batches);
  Pace pace = {.fetch = seconds_of(fetches.total) /
                        static_cast<double>(std::max<std::uint64_t>(fetches.count, 1)),
               .step = seconds_of(loader.looped - std::min(loader.looped, loader.waited)) / batches,
               .now = seconds_of(loader.looped) / batches};
  // Only slow fetches are measured. A quick one has no time to wait for anything.
  const bool is_measured = fetches.measured >= fetches.total / 4 && fetches.measured != 0;
  const auto part = [&](Microseconds time) {
    return is_measured ? std::min(1.0, seconds_of(time) / seconds_of(fetches.measured)) : 1.0;
  };
  pace.on_cpu = pace.fetch * part(fetches.on_cpu);
  pace.computing = pace.fetch * part(fetches.on_cpu + fetches.runnable);
  return pace;
}

std::optional<Fix> more_workers(const Evidence& evidence, LoaderId id, const Pace& pace) {
  const Loader& loader = evidence.job[id];
  const double cores = cores_of(evidence, loader);
  const double alone = pace.fetch - pace.computing + pace.on_cpu;
  // A worker takes whole batches, so any beyond a pass's batches would get none.
  const auto most =
      static_cast<double>(std::clamp<std::uint64_t>(loader.longest_pass, 1, kMostWorkers));
  const double fastest = std::max({pace.step, pace.on_cpu / cores, alone / most});
  constexpr double kNotWorthAWorker = 0.1;
  const auto workers = static_cast<std::uint32_t>(
      std::clamp(std::ceil(alone / fastest - kNotWorthAWorker), 1.0, most));
  // More workers do not get back the time that other jobs took.
  const std::uint32_t before = loader.settings.num_workers;
  const double crowding = std::max(1.0, pace.fetch / alone);
  const double now = before == 0 ? pace.step + alone : std::max(pace.step, alone / before);
  if (workers <= before || fastest > 0.8 * std::min(now, pace.now)) return std::nullopt;
  const double period =
      std::max(fastest, before <= cores ? fastest / now * std::min(pace.now, now * crowding) : 0);

  // Each pass begins by waiting for one whole fetch.
  const auto batches = static_cast<double>(loader.batches);
  const double passes =
      std::ceil(batches / static_cast<double>(std::max<std::uint64_t>(loader.longest_pass, 1)));
  const std::string change = fmt::format("num_workers={}", workers);
  Fix fix = evidence.fix_by(change, [&](Scenario& scenario) {
    reconfigure_loader(scenario, id, {.num_workers = workers});
  });
  std::erase_if(fix.effects,
                [](const Effect& effect) { return effect.after < effect.before + kWorthAWarning; });
  fix.effects.insert(
      fix.effects.begin(),
      {"time", seconds_of(loader.looped),
       std::min(period * batches + alone * passes, seconds_of(loader.looped)), Effect::seconds});
  fix.whatif = change;
  if (loader.is_iterable) fix.change += ", with the data set split by get_worker_info()";
  return fix;
}

Fix faster_fetches(std::string change, const Loader& loader, const Pace& pace, double fetch) {
  const std::uint32_t workers = loader.settings.num_workers;
  const double period = workers == 0 ? pace.step + fetch : std::max(pace.step, fetch / workers);
  return {std::move(change),
          {{"time", seconds_of(loader.looped),
            std::min(period, pace.now) * static_cast<double>(loader.batches), Effect::seconds}},
          "at best"};
}

std::string split_of_a_fetch(const Loader& loader, const Pace& pace) {
  const LineTimes lines = sum_of_lines(loader);
  const bool knows_reads = lines.reading + lines.blocked != 0;
  const double reading = knows_reads ? pace.blocked() * seconds_of(lines.reading) /
                                           seconds_of(lines.reading + lines.blocked)
                                     : 0;
  std::vector<std::string> parts;
  for (const auto& [time, what] :
       {std::pair{pace.on_cpu, "computing"},
        {pace.runnable(), "waiting for a core"},
        {reading, "reading files"},
        {pace.blocked() - reading, knows_reads ? "blocked in other ways" : "blocked, as on I/O"}}) {
    if (time >= pace.fetch / 100)
      parts.push_back(fmt::format("{} {}", percent(time, pace.fetch), what));
  }
  const std::uint32_t workers = loader.settings.num_workers;
  return fmt::format(
      "A step takes {}. A fetch takes {}: {}. {} it.", human_seconds(pace.step),
      human_seconds(pace.fetch), fmt::join(parts, ", "),
      workers == 0 ? "The loop itself does" : counted(workers, "worker does", "workers do"));
}

void add_slowest_lines(const Job& job, const Loader& loader, Finding& finding) {
  constexpr std::size_t kMostLines = 3;
  std::vector<std::pair<Microseconds, SiteId>> lines;
  lines.reserve(loader.lines.size());
  for (const auto& [site, times] : loader.lines) lines.emplace_back(times.total(), site);
  std::ranges::sort(lines, std::greater{});
  const Microseconds total = sum_of_lines(loader).total();
  for (const auto& [time, site] : lines | std::views::take(kMostLines)) {
    const std::optional<SourceLocation> where = describe(job, site);
    if (!where || time < total / 6) continue;
    finding.evidence.push_back(fmt::format("{} of a fetch is at {}{}{}", share_of(time, total),
                                           short_place(*where), where->text.empty() ? "." : ": ",
                                           where->text));
  }
}

// Why fetches wait for a core, if the job's own settings are the reason. It adds the fix.
std::string lack_of_cores(const Evidence& evidence, const Loader& loader, const Pace& pace,
                          Finding& finding) {
  const FetchingCores& cores = loader.cores;
  const std::uint32_t workers = loader.settings.num_workers;
  const double of_job = cores_of(evidence, loader);
  const auto usable = static_cast<double>(cores.usable.size());
  const auto add = [&](std::string change, double cores_then) {
    const double fetch = pace.blocked() + pace.on_cpu * std::max(1.0, workers / cores_then);
    finding.fixes.push_back(faster_fetches(std::move(change), loader, pace, fetch));
  };
  if (usable != 0 && usable < std::min<double>(workers, of_job)) {
    finding.evidence.push_back(fmt::format(
        "The main process may use {}. Something narrows the CPU affinity of its workers, as some "
        "OpenMP libraries do after a fork.",
        counted(evidence.job[loader.process].cores.value_or(0), "core")));
    add("give each worker all the job's cores, with os.sched_setaffinity(0, cores) in "
        "worker_init_fn",
        of_job);
    return fmt::format("the workers may use only {}, and wait for it",
                       counted(cores.usable.size(), "core"));
  }
  if (cores.busy_threads > 1 && workers * cores.busy_threads > of_job) {
    add("limit each worker to one thread, with OMP_NUM_THREADS=1, OPENBLAS_NUM_THREADS=1 or "
        "cv2.setNumThreads(0)",
        of_job);
    return fmt::format("{} run {} busy threads each, on {:.3g} cores", counted(workers, "worker"),
                       cores.busy_threads, of_job);
  }
  if (cores.quota_millicores != 0 && of_job < std::min<double>(std::max(workers, 1U), usable)) {
    add(fmt::format("raise the container's CPU limit to {}", counted(workers + 1, "core")),
        workers + 1);
    return fmt::format("the cgroup's CPU quota allows only {:.3g} cores", of_job);
  }
  return {};
}

// It adds what shows that cause, and its fixes.
std::string cause_of_waiting(const Evidence& evidence, LoaderId id, const Pace& pace,
                             bool is_in_transit, Finding& finding) {
  const Loader& loader = evidence.job[id];
  // A worker's thread that hands batches over waits for a core as its fetches do.
  const bool waits_for_cores = pace.runnable() >= pace.fetch / 5;
  std::string cause = waits_for_cores ? lack_of_cores(evidence, loader, pace, finding) : "";
  // How long others keep the cores says nothing of what a fetch needs.
  const double alone = pace.fetch - pace.runnable();
  const std::uint32_t workers = loader.settings.num_workers;
  const bool is_crowded_out = waits_for_cores && !is_in_transit && workers != 0 &&
                              workers <= cores_of(evidence, loader) &&
                              alone / workers <= pace.step * 4 / 3;
  if (!cause.empty()) {
    if (pace.on_cpu / std::max(workers, 1U) > pace.step * 4 / 3) {
      finding.evidence.emplace_back("Even with a core each, the workers would not keep up.");
      add_slowest_lines(evidence.job, loader, finding);
      finding.fixes.push_back(faster_fetches(kPrepareOnce, loader, pace, 0));
    }
    return cause;
  }
  if (is_crowded_out) {
    cause = "other work had the cores";
    finding.severity = Severity::info;
    finding.evidence.emplace_back(
        "With a core each, the workers would keep up. Other jobs, or this job's own threads, were "
        "using them.");
    finding.fixes.push_back(
        faster_fetches("leave a core free for each worker", loader, pace, alone));
  } else if (is_in_transit) {
    cause = "handing batches over is slow";
    finding.evidence.push_back(fmt::format(
        "For {} the batch was ready, and on its way through shared memory or being pinned.",
        human_seconds(seconds_of(loader.waited_after_fetch))));
    finding.fixes.push_back({loader.in_use.requested < kMiB
                                 ? "use larger batches or fewer tensors, as each tensor costs a "
                                   "fixed time to hand over; or num_workers=0"
                                 : "collate into fewer tensors, and of a smaller type, such as "
                                   "uint8 that the loop converts"});
  } else if (pace.blocked() > alone / 2) {
    const LineTimes lines = sum_of_lines(loader);
    const bool is_reading = lines.reading >= lines.blocked;
    cause = is_reading ? "reads are slow" : "fetches are blocked, as by slow storage or a network";
    add_slowest_lines(evidence.job, loader, finding);
    add_fix(finding, more_workers(evidence, id, pace),
            "blocked workers need no core, if the storage can serve them all");
    finding.fixes.push_back(faster_fetches(
        is_reading ? "copy the data to a local disk first"
                   : "if that line waits for data, copy the data to a local disk first",
        loader, pace, pace.on_cpu));
  } else {
    cause = "preparing samples is slow";
    add_slowest_lines(evidence.job, loader, finding);
    add_fix(finding, more_workers(evidence, id, pace));
    if (evidence.job[loader.process].cores && finding.fixes.empty()) {
      const double cores = cores_of(evidence, loader);
      finding.evidence.push_back(fmt::format(
          "More workers would not help: the job has {:.3g} {}. Nor would a faster disk.", cores,
          cores == 1 ? "core" : "cores"));
    }
    finding.fixes.push_back(faster_fetches(kPrepareOnce, loader, pace, 0));
  }
  return cause;
}

std::optional<Finding> starved(const Evidence& evidence, LoaderId id) {
  const Loader& loader = evidence.job[id];
  const LoaderReport& described = evidence.report.loaders[index(id) - 1];
  const Pace pace = pace_of(loader);
  const SteadyWait wait = steady_wait(evidence.job, id);
  if (loader.batches < 4 || !described.wait_fraction || wait.keeps_up() ||
      seconds_of(wait.waited) < kLeastSeconds)
    return std::nullopt;

  Finding finding = evidence.about(id);
  finding.seconds = described.wait_seconds;
  const bool is_in_transit = loader.waited_after_fetch > loader.waited / 2;
  // A loop with next to nothing to do waits for any loader.
  if (seconds_of(wait.waited) / static_cast<double>(loader.batches) <
      (is_in_transit ? 0.005 : 0.002))
    return std::nullopt;
  finding.evidence.push_back(split_of_a_fetch(loader, pace));
  const std::string cause = cause_of_waiting(evidence, id, pace, is_in_transit, finding);
  finding.message = fmt::format("the loop waited for data {} of the time, {} in all: {}",
                                percent(*described.wait_fraction, 1),
                                human_seconds(described.wait_seconds), cause);
  if (loader.is_iterable)
    finding.evidence.emplace_back(
        "The data set is iterable: unless it splits itself, each worker delivers all of it.");

  const bool has_no_real_steps = evidence.report.run.mode == Mode::dry_run &&
                                 evidence.job[loader.process].computed[index(Space::device)] != 0;
  if (has_no_real_steps) {
    finding.severity = Severity::info;
    finding.evidence.emplace_back(
        "In a dry run kernels take no time and opening a file takes longer, so on a GPU the loop "
        "would wait less.");
  } else if (evidence.job[loader.process].steps.best_sign() == StepSign::batch &&
             (is_in_transit || pace.step < pace.now / 100)) {
    finding.severity = Severity::info;  // a loop that only reads can do nothing but wait
  }
  return finding;
}

}  // namespace

std::optional<Finding> find_loader_starved(const Evidence& evidence) {
  std::optional<Finding> worst;
  for (const LoaderId loader : evidence.loaders()) keep_worse(worst, starved(evidence, loader));
  return worst;
}

}  // namespace pinscope::analyzer
