#include "analyzer/report/inventions.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analyzer/report/words.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

using format::Invention;

// PyTorch reads values here to print, save or move them, or to drop the ranks that had no batch.
bool is_only_handling(const CodeTable& code, StackId id) {
  for (; id != StackId::none; id = code[id].caller) {
    const std::string& file = code[code[id].frame.file];
    if (contains_any(file, {"torch/_tensor_str.py", "torch/serialization.py",
                            "torch/utils/tensorboard/", "torch/distributed/checkpoint/",
                            "torch/amp/grad_scaler.py", "torch/nn/modules/_functions.py"}) ||
        (file.ends_with("torch/nn/modules/module.py") &&
         code[code[id].frame.function].ends_with("_apply"))) {
      return true;
    }
  }
  return false;
}

// The line that made the read: the innermost one outside PyTorch.
Frame reading_frame(const CodeTable& code, StackId id) {
  for (; id != StackId::none; id = code[id].caller) {
    const Frame& frame = code[id].frame;
    if (frame.line != 0 && !is_in_bootstrap(code[frame.file]) &&
        !contains_any(code[frame.file], {"-packages/torch/", "/include/"})) {
      return frame;
    }
  }
  return {};
}

// An integer can size a tensor, unless its line only sums, divides or shows it.
bool only_tallies(std::string_view line) {
  return (contains_any(line, {"+=", " / ", "print(", "log(", "info(", "debug(", ".append(",
                              "add_scalar("})) &&
         !contains_any(line, {"torch.zeros", "torch.ones", "torch.empty", "torch.full",
                              "torch.rand", "torch.arange", ".new_"});
}

bool is_harmless(const Job& job, const Invented& read, const InventedUse& use,
                 std::string_view line, format::Flow flow) {
  const auto calls_a_model = [](const Process& p) { return p.steps[StepSign::model_call] != 0; };
  if (is_only_handling(job.code, read.stack) || line.starts_with("assert ")) return true;
  if (read.invention == Invention::error_check) return true;
  if (flow == format::Flow::shapes) return false;
  switch (read.invention) {
    case Invention::float_scalar:
      return !contains_any(line, {" int(", "(int(", "round(", "ceil(", "floor("}) ||
             only_tallies(line);
    case Invention::boolean:
      return !use.is_in_model;
    case Invention::integer_scalar:
      return !use.is_in_model && (flow == format::Flow::tallied || only_tallies(line));
    case Invention::values:
      return !use.is_in_model && !use.precedes_model &&
             (std::ranges::any_of(job.processes, calls_a_model) || only_tallies(line));
    default:
      return false;
  }
}

}  // namespace

std::vector<MadeUpRead> made_up_reads(const Job& job, const RunReport& run) {
  const CodeTable& code = job.code;
  const auto line_at = [&](TextId file, std::uint32_t line) {
    return fmt::format("{}:{}", short_path(code[file], run), line);
  };
  std::set<MadeUpRead> reads;
  for (const auto& [read, use] : job.invented) {
    if (read.invention == Invention::workspace || read.invention == Invention::buffer) continue;
    const SiteId site_id = code[read.stack].site;
    const Site& site = code[site_id];
    const Frame frame = reading_frame(code, read.stack);
    const bool is_at_site = frame.line == 0 || Site{frame.file, frame.line} == site;
    std::string place = site_id == SiteId::none ? "an unknown line" : line_at(site.file, site.line);
    if (!is_at_site) place = fmt::format("{} (from {})", line_at(frame.file, frame.line), place);
    std::string_view line = is_at_site ? code.source(site_id) : "";
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const format::Flow flow = is_at_site ? code.flow(site_id) : format::Flow::unknown;
    reads.insert({code[read.subject] == "to()" ? "a copy to the host" : code[read.subject],
                  code[read.value], place, read.invention == Invention::operator_size,
                  is_harmless(job, read, use, line, flow)});
  }
  std::vector<MadeUpRead> sorted(reads.begin(), reads.end());
  std::ranges::stable_sort(sorted, std::greater{}, &MadeUpRead::gives_a_shape);
  return sorted;
}

}  // namespace pinscope::analyzer
