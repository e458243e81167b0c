#include "analyzer/report/host_memory.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analyzer/model/quantities.h"

namespace pinscope::analyzer {

std::optional<HostTrend> trend_of(const Job& job, HostId host) {
  // A script without steps is taken to have started up by then.
  constexpr Microseconds kStartUp = 20'000'000;
  if (!job.hosts[index(host)].parts) return std::nullopt;
  HostTrend trend;
  Microseconds begin = kStartUp;
  Microseconds end = 0;
  for (const Process& process : job.processes) {
    const std::optional<StepSign> sign = process.steps.best_sign();
    if (process.host != host || process.worker_of || !sign ||
        process.steps[*sign] <= trend.steps + 2)
      continue;
    trend.steps = process.steps[*sign] - 2;
    std::tie(begin, end) = std::pair(process.second_step_at, process.last_step_at);
  }
  const std::vector<HostSample>& all = job.host_samples[index(host)];
  if (end == 0) end = std::ranges::max(all, {}, &HostSample::total).peak_time;
  std::vector<const HostSample*> samples;
  for (const HostSample& sample : all) {
    if (begin <= sample.peak_time && sample.peak_time <= end) samples.push_back(&sample);
  }
  std::array<Bytes, 5> values = {};
  if (samples.size() < values.size()) return std::nullopt;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] =
        samples[i * (samples.size() - 1) / (values.size() - 1)]->parts.without_tensors_and_files();
  const Microseconds sampled = samples.back()->peak_time - samples.front()->peak_time;
  trend.steps = trend.steps * sampled / std::max<Microseconds>(end - begin, 1);
  trend.seconds = static_cast<double>(sampled) / 1e6;
  trend.before = samples.front()->parts;
  trend.after = samples.back()->parts;
  trend.is_steady = rises_steadily(values);
  return trend;
}

std::uint64_t ranks_on(const Report& report, const std::string& host) {
  return std::max<std::ptrdiff_t>(
      1, std::ranges::count_if(report.processes, [&](const ProcessReport& process) {
        return process.kind == ProcessKind::main && process.host == host;
      }));
}

bool rises_steadily(const std::array<Bytes, 5>& values) {
  const Bytes least = (values.back() - std::min(values.back(), values.front())) / 16;
  return std::ranges::adjacent_find(values, [&](Bytes earlier, Bytes later) {
           return later <= earlier + least;
         }) == values.end();
}

bool may_level_off(Bytes gained, Bytes before, double seconds) {
  constexpr double kWarmUpSeconds = 120;
  return seconds < kWarmUpSeconds && gained < before / 4 * 3;
}

bool is_of_an_import(const CodeTable& code, const Lifetime& block) {
  return code[code[block.context.stack].frame.file].starts_with("<frozen importlib");
}

std::string in_words(const HostParts& parts) {
  std::vector<std::pair<Bytes, std::string_view>> named;
  for (std::size_t i = 0; i < index(HostPart::unexplained); ++i) {
    if (parts.bytes[i] >= parts.total() / 200)
      named.emplace_back(parts.bytes[i], kHostParts[i].words);
  }
  std::ranges::sort(named, std::greater{});
  named.emplace_back(parts[HostPart::unexplained], kHostParts.back().words);
  std::vector<std::string> words;
  words.reserve(named.size());
  for (const auto& [bytes, name] : named)
    words.push_back(fmt::format("{} {}", name, human_bytes(bytes)));
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string in_words(const HostTrend& trend) {
  constexpr Bytes kNoticeable = 32 * kMiB;
  const Bytes before = trend.before.total();
  const Bytes after = trend.after.total();
  const std::string span =
      trend.steps != 0 ? counted(trend.steps, "step") : human_seconds(trend.seconds);
  if (after < before + std::max(kNoticeable, before / 20))
    return fmt::format("It did not grow much over the last {}.", span);
  HostParts gains;
  for (std::size_t i = 0; i < gains.bytes.size(); ++i)
    gains.bytes[i] = trend.after.bytes[i] - std::min(trend.after.bytes[i], trend.before.bytes[i]);
  const auto* most = std::ranges::max_element(gains.bytes);
  return fmt::format("It grew by {} over the last {} ({}: +{}).", human_bytes(after - before), span,
                     kHostParts[most - gains.bytes.begin()].words, human_bytes(*most));
}

std::string until_full(const Job& job, const Host& host, double bytes_a_step,
                       double seconds_a_step) {
  const std::optional<Bytes> limit = host.limit();
  if (!limit || !host.peak_pss || *host.peak_pss >= *limit / 10 * 9 || bytes_a_step < 1) return {};
  const double steps = static_cast<double>(*limit - *host.peak_pss) / bytes_a_step;
  // A dry run's steps do not take the time of real ones.
  return fmt::format("At this rate the job reaches the host's limit of {} after {}{}.",
                     human_bytes(*limit), counted(static_cast<std::uint64_t>(steps), "more step"),
                     is_dry_run(job) ? "" : ", or " + human_seconds(steps * seconds_a_step));
}

}  // namespace pinscope::analyzer
