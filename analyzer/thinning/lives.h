// The events that together tell of one thing, such as a block. They stay or go as one.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace pinscope::analyzer::thinning {

struct EventId {
  std::size_t stream = 0;
  std::uint64_t sequence = 0;
};

// Both ends are included.
struct SequenceRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

struct Life {
  bool stays = false;
  std::vector<EventId> events;
  std::vector<std::shared_ptr<Life>> needs;  // that explain it; never in a circle
  std::uint64_t* omitted = nullptr;          // a count that has it, unless it stays
};
using LifeRef = std::shared_ptr<Life>;

// Every function takes a null life as one that goes.
class Lives {
 public:
  explicit Lives(std::size_t streams) : staying_(streams) {}

  bool is_in_window = false;
  EventId event;  // that is being looked at

  // With that event as its first.
  LifeRef begin() {
    LifeRef life = is_in_window ? shown_ : std::make_shared<Life>();
    add(life);
    return life;
  }

  void add(const LifeRef& life) { add(life, event); }
  void add(const LifeRef& life, EventId id) {
    if (life) life->stays ? keep(id) : life->events.push_back(id);
  }

  void need(const LifeRef& life, const LifeRef& other) {
    if (life && other && !other->stays) life->stays ? keep(other) : life->needs.push_back(other);
  }

  void keep(EventId id) {
    std::vector<SequenceRange>& ranges = staying_[id.stream];
    if (ranges.empty() || id.sequence < ranges.back().first || id.sequence > ranges.back().last + 1)
      ranges.push_back({id.sequence, id.sequence});
    ranges.back().last = std::max(ranges.back().last, id.sequence);
  }

  void keep(const LifeRef& life) {
    if (!life || std::exchange(life->stays, true)) return;
    if (life->omitted != nullptr) --*life->omitted;
    for (const EventId id : std::exchange(life->events, {})) keep(id);
    for (const LifeRef& other : std::exchange(life->needs, {})) keep(other);
  }

  // In no order, and they may overlap.
  std::vector<SequenceRange> take_staying(std::size_t stream) {
    return std::move(staying_[stream]);
  }

 private:
  LifeRef shown_ = std::make_shared<Life>(true);
  std::vector<std::vector<SequenceRange>> staying_;
};

}  // namespace pinscope::analyzer::thinning
