#include "analyzer/whatif/scenario.h"

#include <algorithm>

#include "analyzer/report/failures.h"

namespace pinscope::analyzer {
namespace {

Life life_of(const BlockLife& block, std::size_t memory) {
  Life life = {block, memory, block.space, block.stream, at(block.born), at(block.died.tick)};
  life.saved_from = at(block.saved_from);
  life.saved_until = at(block.saved_until);
  life.left_slot = at(block.left_slot);
  life.recorded = &block;
  return life;
}

std::vector<std::pair<Tick, const BlockLife*>> by_birth(const std::vector<BlockLife>& blocks) {
  std::vector<std::pair<Tick, const BlockLife*>> births;
  births.reserve(blocks.size());
  for (const BlockLife& block : blocks) births.emplace_back(block.born, &block);
  std::ranges::stable_sort(births);
  return births;
}

// A graph's blocks are freed as it lets go, before their process takes another.
void find_graph_ends(std::vector<Life>& lives) {
  for (Life& life : lives) {
    if (life.saved_from == 0) continue;
    auto next = std::ranges::upper_bound(lives, life.saved_until, {}, &Life::born);
    while (next != lives.end() && next->born < life.died &&
           (next->process != life.process || next->context.phase == Phase::data)) {
      ++next;
    }
    life.ended_with_graph = next == lives.end() || next->born >= life.died;
  }
}

}  // namespace

Bytes peak_of_sum(std::vector<std::pair<Position, std::int64_t>> changes) {
  std::ranges::sort(changes);
  std::int64_t now = 0;
  std::int64_t peak = 0;
  for (const auto& [position, change] : changes) peak = std::max(peak, now += change);
  return peak;
}

Scenario::Scenario(const Job& recorded) : job(recorded), memories(recorded.memories) {
  for (std::size_t i = 0; i < memories.size(); ++i) memory_by_account_[memories[i].account] = i;
  lives.reserve(job.history.blocks.size());
  for (const auto& [born, block] : by_birth(job.history.blocks))
    lives.push_back(life_of(*block, memory_of(block->accounts)));
  recorded_lives = lives.size();
  find_graph_ends(lives);

  for (const SaveLife& save : job.history.saves) {
    if (const auto life = life_born_at(save.block))
      saves.push_back({&save, *life, save.bytes, at(save.released)});
  }
  std::ranges::stable_sort(saves, {}, [](const Saved& save) { return save.recorded->saved; });

  // An old PyTorch maps their pages by a way that has no hook.
  has_expandable_segments = std::ranges::any_of(job.history.segments, &SegmentLife::is_mapped) ||
                            std::ranges::any_of(job.processes, &Process::has_unseen_segments);
  const Failure* failure = principal_failure(job, Space::device);
  if (failure != nullptr && is_fatal(job, *failure)) fatal_failure = failure;
}

std::optional<std::size_t> Scenario::life_born_at(Tick tick) const {
  if (tick == 0) return std::nullopt;
  const std::span recorded(lives.data(), recorded_lives);
  const auto life = std::ranges::lower_bound(recorded, at(tick), {}, &Life::born);
  if (life == recorded.end() || life->born != at(tick)) return std::nullopt;
  return life - recorded.begin();
}

std::size_t Scenario::memory_of(const Accounts& recorded) const {
  return memory_by_account_.at(recorded[kWhole]);
}

void Scenario::grant(const Failure& failure) {
  const Context& context = failure.context;
  Life request = {{.context = context, .process = failure.moment.process}};
  request.purpose = context.phase == Phase::backward    ? Purpose::backward_temporary
                    : context.phase == Phase::optimizer ? Purpose::optimizer_temporary
                    : context.phase == Phase::forward   ? Purpose::activation
                                                        : job.code[context.stack].purpose;
  request.memory = memory_of(failure.accounts);
  request.space = failure.space;
  Life& life = lives[add(request, failure.space, failure.requested, at(failure.tick),
                         at(failure.tick) + 0.5)];
  // Edits may ask any life what was recorded of it.
  granted_ = std::make_shared<BlockLife>(
      BlockLife{{life, failure.space, failure.accounts}, {failure.tick + 1, failure.moment.time}});
  granted_->born = failure.tick;
  granted_->born_time = failure.moment.time;
  life.recorded = granted_.get();
}

std::size_t Scenario::host_memory(ProcessId process, Space space) {
  const HostId host = job[process].host;
  const auto known = std::ranges::find_if(
      memories, [&](const Memory& memory) { return memory.space == space && memory.host == host; });
  if (known != memories.end()) return known - memories.begin();
  memories.push_back({.space = space, .host = host});
  return memories.size() - 1;
}

std::size_t Scenario::add(Life model, Space space, Bytes bytes, Position born, Position died) {
  if (space != model.space) {
    model.memory = host_memory(model.process, space);
    model.space = space;
  }
  model.born = born;
  model.died = died;
  model.saved_from = model.saved_until = model.left_slot = 0;
  model.recorded = nullptr;
  model.is_removed = model.ended_with_graph = false;
  resize(model, bytes);
  lives.push_back(model);
  return lives.size() - 1;
}

void Scenario::resize(Life& life, Bytes bytes) {
  life.requested = life.allocated = std::max<Bytes>(bytes, 1);
  is_edited[index(life.space)] = true;
}

void Scenario::end_early(Life& life, Position died) {
  life.died = std::clamp(died, std::min(life.born + 0.5, life.died), life.died);
  is_edited[index(life.space)] = true;
}

void Scenario::remove(Life& life) {
  life.is_removed = true;
  is_edited[index(life.space)] = true;
}

void Scenario::assume(std::string assumption) {
  if (std::ranges::count(assumptions, assumption) == 0)
    assumptions.push_back(std::move(assumption));
}

}  // namespace pinscope::analyzer
