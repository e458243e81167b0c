#include "analyzer/import/snapshot_stacks.h"

#include <ranges>

namespace pinscope::analyzer {

const SnapshotStacks::KnownFrame& SnapshotStacks::known(Pickle::Id frame) {
  constexpr std::size_t kMaxText = 2000;
  const auto [entry, is_new] = frames_.try_emplace(frame);
  KnownFrame& known = entry->second;
  if (!is_new) return known;

  const std::string_view file = pickle_.text(pickle_.find(frame, "filename")).substr(0, kMaxText);
  const std::string_view name = pickle_.text(pickle_.find(frame, "name")).substr(0, kMaxText);
  const auto line =
      static_cast<std::uint32_t>(pickle_.number(pickle_.find(frame, "line")).value_or(0));
  const bool is_python = file.ends_with(".py") || file.starts_with('<');
  known.frame = {code_.intern(name), code_.intern(file), line, ModuleId::none, !is_python};
  if (is_python) known.facts = rules_.python_frame(file, name);

  if (name == "_call_impl" && file.ends_with("/nn/modules/module.py")) known.phase = Phase::forward;
  if (known.facts.wraps_optimizer_step) known.phase = Phase::optimizer;
  if (name == "_engine_run_backward" ||
      name.find("Engine::evaluate_function") != std::string_view::npos) {
    known.phase = Phase::backward;
  }
  return known;
}

Origin SnapshotStacks::origin_of(Pickle::Id entry) {
  const Pickle::Id frames = pickle_.find(entry, "frames");
  const auto [cached, is_new] = origins_.try_emplace(frames);
  Origin& origin = cached->second;
  if (!is_new) return origin;

  // Native frames are left out: a snapshot has dozens of the interpreter's, without lines.
  std::optional<Phase> phase;
  for (const Pickle::Id id : pickle_.items(frames) | std::views::reverse) {
    const KnownFrame& frame = known(id);
    if (frame.phase) phase = frame.phase;
    if (!frame.frame.is_native) {
      origin.context.stack = code_.intern(origin.context.stack, frame.frame, frame.facts);
    }
  }
  const Stack& stack = code_[origin.context.stack];
  if (phase == Phase::optimizer && stack.in_closure) phase.reset();
  origin.context.site = stack.site;
  origin.context.phase = phase.value_or(Phase::unknown);
  origin.purpose = stack.purpose != Purpose::unknown ? stack.purpose
                   : phase == Phase::forward         ? Purpose::activation
                   : phase == Phase::backward        ? Purpose::backward_temporary
                   : phase == Phase::optimizer       ? Purpose::optimizer_temporary
                                                     : Purpose::unknown;
  return origin;
}

}  // namespace pinscope::analyzer
