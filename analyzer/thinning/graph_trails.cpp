// Nodes, what they save, and backward passes.

#include <ranges>

#include "analyzer/thinning/follower.h"

namespace pinscope::analyzer::thinning {

void Follower::show(NodeTrail& node) {
  node.is_shown = true;
  lives_.keep(node.life);
  lives_.keep(std::exchange(node.release, nullptr));
  for (const SaveTrail& save : std::exchange(node.saves, {}))
    save.block ? lives_.add(save.block, save.event) : lives_.keep(save.event);
}

NodeTrail& Follower::begin_node(std::uint64_t address) {
  NodeTrail& node = stream_->nodes[address];
  const bool ends_a_shown_one = node.is_shown && node.holds_saves;
  node = {lives_.begin(), lives_.is_in_window};
  if (ends_a_shown_one) lives_.keep(node.life);
  explain(node.life);
  return node;
}

void Follower::on(const format::NodeOutput& output) {
  const bool is_known = std::exchange(thread_->last_node, output.node.value) == output.node.value &&
                        stream_->nodes.contains(output.node.value);
  NodeTrail& node = is_known ? stream_->nodes[output.node.value] : begin_node(output.node.value);
  if (is_known) lives_.add(node.life);

  NodeTrail& saved = thread_->next_node;
  node.holds_saves |= std::exchange(saved.holds_saves, false);
  node.saves.insert(node.saves.end(), saved.saves.begin(), saved.saves.end());
  saved.saves.clear();
  if (std::exchange(saved.is_shown, false) || node.is_shown) show(node);

  const auto block = stream_->blocks.find(output.output.value);
  if (block != stream_->blocks.end() && !std::exchange(block.value().has_node, true))
    lives_.need(block->second.life, node.life);
}

void Follower::on(const format::Leaf& leaf) { begin_node(leaf.node.value); }

void Follower::on(const format::SaveView& /*view*/) { thread_->view = lives_.event; }

void Follower::on(const format::Save& save) {
  const std::optional<EventId> view = std::exchange(thread_->view, std::nullopt);
  NodeTrail* node = &thread_->next_node;
  if (save.saver == format::Saver::last_node) {
    const auto last = stream_->nodes.find(thread_->last_node);
    node = last != stream_->nodes.end() ? &last.value() : nullptr;
  }
  if (node == nullptr || save.saver == format::Saver::pack_hook) return;
  node->holds_saves = true;
  const BlockTrail* block = block_at(save.address.value);
  if (view) node->saves.push_back({*view, block != nullptr ? block->life : nullptr});
  node->saves.push_back({lives_.event, block != nullptr ? block->life : nullptr});
  if (lives_.is_in_window || node->is_shown) show(*node);
}

void Follower::on(const format::NodeBegin& begin) {
  const LifeRef run = lives_.begin();
  explain(run);
  thread_->runs.push_back(run);
  const auto entry = stream_->nodes.find(begin.node.value);
  if (entry == stream_->nodes.end()) return;
  NodeTrail& node = entry.value();
  lives_.need(run, node.life);
  if (stream_->passes.empty() || stream_->passes.back().keeps_graph) return;
  if (std::exchange(node.holds_saves, false)) node.release = run;
  if (node.is_shown) show(node);
}

void Follower::on(const format::NodeEnd& /*end*/) {
  if (thread_->runs.empty()) return;
  lives_.add(thread_->runs.back());
  thread_->runs.pop_back();
}

void Follower::on(const format::NodeFree& free) {
  const auto node = stream_->nodes.find(free.node.value);
  if (node == stream_->nodes.end()) return;
  lives_.add(node->second.life);
  stream_->nodes.erase_fast(node);
}

void Follower::on(const format::BackwardBegin& begin) {
  const LifeRef life = lives_.begin();
  explain(life);
  if (begin.accumulate && thread_->runs.empty())
    count_unless_it_stays(life, format::Omission::backward_passes, 0);
  stream_->passes.push_back({life, thread_id_, begin.keep_graph});
}

void Follower::on(const format::BackwardEnd& /*end*/) {
  auto latest_first = stream_->passes | std::views::reverse;
  const auto pass = std::ranges::find(latest_first, thread_id_, &PassTrail::thread);
  if (pass == latest_first.end()) return;
  lives_.add(pass->life);
  stream_->passes.erase(std::next(pass).base());
}

}  // namespace pinscope::analyzer::thinning
