#include "analyzer/report/words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyzer/model/quantities.h"

namespace pinscope::analyzer {

std::string short_path(std::string_view file, const RunReport& run, std::size_t longest) {
  const std::string folder = run.folder + "/";
  if (const std::size_t at = file.rfind("-packages/"); at != std::string_view::npos) {
    file.remove_prefix(file.find('/', at) + 1);
  } else if (const std::size_t cell = file.rfind("/In["); cell != std::string_view::npos) {
    file.remove_prefix(cell + 1);
  } else if (folder.size() > 2 && file.starts_with(folder)) {
    file.remove_prefix(folder.size());
  }
  if (file.size() <= longest) return std::string(file);
  while (file.size() > longest && file.find('/', 1) != std::string::npos)
    file.remove_prefix(file.find('/', 1));
  return fmt::format("...{}", file.substr(file.size() - std::min(file.size(), longest)));
}

std::string in_words(const MomentReport& moment, const RunReport& run) {
  if (moment.phase == Phase::unknown) return "after " + human_seconds(moment.seconds);
  if (moment.stage > Stage::setup) {
    return fmt::format("{}{}",
                       moment.stage == Stage::saving ? "while saving a checkpoint"
                                                     : fmt::format("in {}", moment.name()),
                       moment.step > 0U && run.steps_from <= StepSign::backward
                           ? fmt::format(" after step {}", *moment.step)
                           : "");
  }
  if (moment.phase == Phase::data) return "while loading data";
  if (moment.phase == Phase::setup) return "in setup";
  if (!moment.step) return fmt::format("in {}", name_of(moment.phase));
  if (*moment.step > run.steps && run.exit_code == 0U && moment.phase == Phase::forward)
    return "after the last step";
  return fmt::format("in {} of step {}", name_of(moment.phase), *moment.step);
}

std::string facts_of(const Report& report) {
  const RunReport& run = report.run;
  std::string facts = run.exit_code    ? fmt::format("exit {}", *run.exit_code)
                      : run.signal     ? fmt::format("signal {}", *run.signal)
                      : run.is_running ? "no end yet"
                                       : "no end recorded";
  facts += ", " + human_seconds(run.seconds);
  if (run.steps > 0U) facts += ", " + counted(*run.steps, "step");
  if (run.steps > 0U && run.steps_from == StepSign::model_call) facts += " (calls of a model)";
  const auto mains = std::ranges::count(report.processes, ProcessKind::main, &ProcessReport::kind);
  if (mains > 1) facts += fmt::format(", {} main processes", mains);
  if (!run.torch_version.empty()) facts += ", PyTorch " + run.torch_version;
  return facts;
}

std::string title_of(const MemoryReport& memory, const Report& report) {
  std::string title(name_of(memory.space));
  if (memory.device) title += fmt::format(" {}", *memory.device);
  // With CUDA_VISIBLE_DEVICES, every rank calls its own GPU 0.
  const auto has_its_name = [&](const MemoryReport& other) {
    return other.device == memory.device && other.host == memory.host &&
           other.gpu_uuid != memory.gpu_uuid;
  };
  if (memory.device && std::ranges::any_of(report.memory, has_its_name))
    title += fmt::format(" ({})", memory.gpu_uuid.substr(0, memory.gpu_uuid.find('-', 4)));
  if (report.hosts.size() > 1) title += " on " + memory.host;
  return title;
}

std::string title_of(const RankPeak& peak, const Report& report) {
  return fmt::format("rank {}{}", peak.rank, report.hosts.size() > 1 ? " on " + peak.host : "");
}

std::string in_words(const RanksReport& ranks, const Report& report) {
  const std::string count = ranks.missing.empty()
                                ? std::to_string(ranks.seen)
                                : fmt::format("{} of {}", ranks.seen, *ranks.world_size);
  if (ranks.least == ranks.worst.bytes)
    return fmt::format("{}, each with a {} peak of {}", count, name_of(ranks.space),
                       human_bytes(ranks.least));
  return fmt::format("{}; the worst {} peak is {}, of {}; the median {}, the least {}", count,
                     name_of(ranks.space), human_bytes(ranks.worst.bytes),
                     title_of(ranks.worst, report), human_bytes(ranks.median),
                     human_bytes(ranks.least));
}

std::string in_words(const OutsideReport& outside) {
  const std::optional<NvmlReport>& nvml = outside.nvml;
  std::vector<std::string> parts;
  if (nvml) parts.push_back(human_bytes(nvml->reserved) + " reserved");
  for (const NamedBytes& library :
       nvml ? nvml->libraries : outside.libraries.value_or(std::vector<NamedBytes>{}))
    parts.push_back(fmt::format("{} of {}", human_bytes(library.bytes), library.name));
  if (!nvml)
    return parts.empty() ? ""
                         : fmt::format("Outside PyTorch, at most: {}.", fmt::join(parts, ", "));
  const std::size_t contexts = std::max(outside.contexts, nvml->processes.size());
  std::string text =
      fmt::format("nvidia-smi showed {} for {}: {}", human_bytes(nvml->used),
                  nvml->is_of_whole_card ? "the whole card" : "the job", fmt::join(parts, ", "));
  if (!nvml->remainder) return text + ", which is more, as managed memory can be.";
  text += fmt::format(", and a remainder of {} ({}, loaded kernels, {}).",
                      human_bytes(*nvml->remainder), counted(contexts, "CUDA context"),
                      nvml->is_of_whole_card ? "and any other program"
                      : outside.libraries    ? "the driver's own"
                                             : "unseen libraries");
  if (nvml->card_used - nvml->used >= 256 * kMiB)
    text += fmt::format(" Another {} of the card was not the job's.",
                        human_bytes(nvml->card_used - nvml->used));
  // A context with its kernels seldom takes more.
  constexpr Bytes kUsualContext = 1536 * kMiB;
  if (!outside.libraries && *nvml->remainder > contexts * kUsualContext)
    text += " That is more than CUDA itself needs; run with --cupti to see which library took it.";
  return text;
}

std::vector<std::string> in_words(const HeldBackReport& held, const RunReport& run) {
  constexpr Bytes kWorthSaying = 16 * kMiB;
  std::vector<std::string> sentences;
  if (held.private_pools >= kWorthSaying) {
    sentences.push_back(
        fmt::format("Up to {} was reserved for the private pools of CUDA graphs or "
                    "torch.cuda.MemPool, which other "
                    "code cannot use even while they are empty.",
                    human_bytes(held.private_pools)));
  }
  if (held.waiting >= kWorthSaying) {
    const std::optional<SourceLocation>& from = held.waiting_from;
    sentences.push_back(
        fmt::format("Up to {} had been freed but could not be used yet, because record_stream() "
                    "makes a block wait for the "
                    "other stream.{}",
                    human_bytes(held.waiting),
                    from ? fmt::format(" The last of those tensors came from {}:{}.",
                                       short_path(from->file, run), from->line)
                         : ""));
  }
  return sentences;
}

std::string_view name_of(format::FileAction action) {
  constexpr std::array<std::string_view, 5> kNames = {"created", "changed", "deleted", "refused",
                                                      "cached"};
  return index(action) < kNames.size() ? kNames[index(action)] : "changed";
}

std::string title_of(const LoaderReport& loader, const RunReport& run, std::size_t longest) {
  std::string text = loader.name;
  if (loader.where) {
    text +=
        fmt::format(" at {}:{}", short_path(loader.where->file, run, longest), loader.where->line);
  }
  if (loader.rank) text += fmt::format(" on rank {}", *loader.rank);
  return text;
}

std::string facts_of(const LoaderReport& loader) {
  const format::LoaderOpen& settings = loader.settings;
  std::string text =
      settings.num_workers == 0 ? "no workers" : counted(settings.num_workers, "worker");
  if (settings.prefetch_factor) text += " x " + counted(*settings.prefetch_factor, "slot");
  text += ", " + counted(loader.batches, "batch", "batches");
  if (loader.wait_fraction)
    text += fmt::format(", the loop waited {} of its time", percent(*loader.wait_fraction, 1));
  return text;
}

std::string in_words(const BatchPeaks& peaks) {
  const Bytes pinned = peaks.allocated[index(Space::pinned)];
  if (peaks.requested == 0) return "-";
  if (pinned == 0) return human_bytes(peaks.requested);
  return fmt::format("{} in {}", human_bytes(peaks.requested), human_bytes(pinned));
}

}  // namespace pinscope::analyzer
