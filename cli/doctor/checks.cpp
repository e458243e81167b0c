#include "cli/doctor/checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

namespace pinscope::cli {
namespace {

using analyzer::Bytes;
using analyzer::MemoryReport;
using analyzer::Role;
using analyzer::Space;

MemoryReport memory_of(const analyzer::Report& report, Space space) {
  const auto memory = std::ranges::find(report.memory, space, &MemoryReport::space);
  return memory == report.memory.end() ? MemoryReport{} : *memory;
}

Bytes bytes_named(const std::vector<analyzer::NamedBytes>& rows, std::string_view name) {
  const auto row = std::ranges::find(rows, name, &analyzer::NamedBytes::name);
  return row == rows.end() ? 0 : row->bytes;
}

}  // namespace

std::vector<HookCheck> check_hooks(const analyzer::Report& report, const nlohmann::json& expected) {
  const auto wanted = [&](const char* key) { return expected.value(key, std::uint64_t{0}); };
  const bool has_cuda = expected.at("has_cuda");
  const MemoryReport cpu = memory_of(report, Space::cpu);
  const MemoryReport device = memory_of(report, Space::device);
  const MemoryReport& model = has_cuda ? device : cpu;
  const analyzer::LoaderReport loader =
      report.loaders.empty() ? analyzer::LoaderReport{} : report.loaders.front();
  const analyzer::BatchPeaks slot =
      loader.slots.empty() ? analyzer::BatchPeaks{} : loader.slots.front().peaks;
  const Bytes batch = wanted("batch_bytes");

  std::vector<HookCheck> checks;
  const auto check = [&](const char* hook, const char* gives, std::uint64_t seen,
                         std::uint64_t should_be, bool needs_cuda = false) {
    HookCheck& result = checks.emplace_back(HookCheck{hook, gives});
    const auto blind = std::ranges::find(report.blind, hook, &analyzer::BlindHook::hook);
    if (needs_cuda && !has_cuda) {
      result = {hook, gives, Verdict::not_applicable, "this PyTorch has no CUDA"};
    } else if (blind != report.blind.end()) {
      result = {hook, gives, Verdict::fails, blind->reason};
    } else if (seen != should_be) {
      result = {hook, gives, Verdict::fails, fmt::format("saw {}, not {}", seen, should_be)};
    }
  };
  const Bytes marker = wanted("marker_bytes");
  check("cpu_blocks", "CPU tensors", std::min(cpu.peaks.requested, marker), marker);
  check("device_blocks", "device tensors", device.peaks.allocated, wanted("device_allocated"),
        true);
  check("device_requests", "their requested sizes", device.peaks.requested,
        wanted("device_requested"), true);
  check("cuda_calls", "reserved memory", device.peaks.reserved, wanted("device_reserved"), true);
  check("pinned_blocks", "pinned tensors", slot.allocated[index(Space::pinned)],
        std::bit_ceil(batch), true);
  check("shared_memory", "batches between processes", slot.allocated[index(Space::shared)], batch);
  check("loaders", "slots and waits", loader.slots.size() == 2 ? loader.batches : 0,
        wanted("steps"));
  check("python_stacks", "source lines",
        cpu.top_sites.empty() ? 0 : cpu.top_sites.front().location.line, wanted("marker_line"));
  check("saved_tensors", "tensors saved for backward",
        bytes_named(report.autograd.by_node, "TanhBackward0"), batch);
  check("modules", "module names", bytes_named(report.autograd.by_module, "tanh"), batch);
  check("gradients", "backward and gradients", model.at_peak[index(Role::gradients)],
        wanted("parameter_bytes"));
  check("optimizers", "steps and optimizer state",
        report.run.steps == wanted("steps") ? model.at_peak[index(Role::optimizer_state)] : 0,
        wanted("parameter_bytes"));
  for (const analyzer::BlindHook& blind : report.blind) {
    if (std::ranges::count(checks, blind.hook, &HookCheck::hook) == 0) {
      checks.push_back({blind.hook, "", Verdict::fails, blind.reason});
    }
  }
  return checks;
}

}  // namespace pinscope::cli
