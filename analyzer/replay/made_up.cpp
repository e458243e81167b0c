// Where in a step a dry run made values up. That decides whether they can have shaped it.

#include "analyzer/replay/handlers.h"

namespace pinscope::analyzer {

void apply(const Where& where, const format::MadeUp& event) {
  // State that goes to the host is being saved or offloaded, not looked at.
  const Purpose source = where.ledger()[find_block(where, event.address)].purpose;
  if (event.invention == format::Invention::values && source >= Purpose::gradient) return;

  ProcessState& state = where.state;
  const Context context = context_of(where, event.stack);
  const Invented place = {event.invention, state.code.name(event.subject),
                          state.code.name(event.value), context.stack};
  InventedUse& use = where.job().invented[place];
  use.is_in_model |= context.module != ModuleId::none || context.phase == Phase::backward;
  use.bytes = std::max(use.bytes, event.bytes);
  if (state.part_of_step != PartOfStep::after_backward) state.recent_reads.insert(&use);
}

void enter_part_of_step(ProcessState& state, PartOfStep part) {
  const bool leads_in = state.part_of_step == PartOfStep::before_model;
  if (part == PartOfStep::after_model || (leads_in && part == PartOfStep::after_backward)) {
    for (InventedUse* use : state.recent_reads) use->precedes_model = true;
  }
  if (!leads_in || part != PartOfStep::before_model) state.recent_reads.clear();
  state.part_of_step = part;
}

}  // namespace pinscope::analyzer
