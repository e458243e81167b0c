// The phase that a whole process is in, for a witness. A block's own is in its context.

#include "analyzer/replay/handlers.h"

namespace pinscope::analyzer {

void show_phase(const Where& where, Phase phase) {
  Witness* witness = where.replay.witness();
  if (witness == nullptr || phase == where.state.shown_phase || where.process().worker_of) return;
  where.state.shown_phase = phase;
  witness->phase_began(where.process().id, phase, where.ledger().tick());
}

void show_phase_of_block(const Where& where, Phase phase) {
  // Other threads load while the loop computes, and the loop unpacks while it waits for them.
  if (phase != Phase::data && where.state.shown_phase != Phase::data) show_phase(where, phase);
}

}  // namespace pinscope::analyzer
