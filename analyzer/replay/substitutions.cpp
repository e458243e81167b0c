// What a dry run made up or estimated, and what its computing of values took.

#include "analyzer/replay/handlers.h"

namespace pinscope::analyzer {

void apply(const Where& where, const format::Substitution& event) {
  // State that goes to the host is being saved or offloaded, not looked at.
  const Purpose source = where.ledger()[find_block(where, event.address)].purpose;
  if (event.substitute == format::Substitute::values &&
      belongs_to(source, Belonging::state, Belonging::duplicate))
    return;

  const StreamCode& code = *where.state.code;
  const Substituted place = {event.substitute, code.name(event.subject), code.name(event.value),
                             context_of(where, event.stack).stack};
  const auto [entry, is_new] = where.job().substituted.try_emplace(place);
  SubstitutionUse& use = entry->second;
  if (is_new || event.bytes > use.bytes) where.state.events.add_event();
  use.bytes = std::max(use.bytes, event.bytes);
}

void apply(const Where& where, const format::Estimate& event) {
  StackId stack = where.state.code->stack(event.stack);
  // A read in backward has no line of its own, and gets that of its node.
  if (const StackId outer = context_of(where, 0).stack;
      where.code()[stack].site == SiteId::none && outer != StackId::none)
    stack = outer;
  where.job().estimates.insert({event.use, where.state.code->name(event.reader), stack});
}

void apply(const Where& where, const format::Computing& event) {
  ComputingState& computing = where.replay.computing[where.process.id];
  computing.own_bytes = event.own_bytes;
  if (event.begins) {
    computing.since = where.replay.time;
    computing.job_bytes = std::max(computing.job_bytes.value_or(0), event.job_bytes);
  } else if (const auto since = std::exchange(computing.since, std::nullopt)) {
    // For the loaders, that time never passed.
    const Microseconds spent = where.replay.time - *since;
    for (auto& [handle, queues] : where.state.queues) {
      if (queues.waiting_since) *queues.waiting_since += spent;
      if (queues.last_wait_end) *queues.last_wait_end += spent;
    }
  }
}

}  // namespace pinscope::analyzer
