#include "analyzer/timeline/lives.h"

#include <bit>

#include "format/layout.h"

namespace pinscope::analyzer::timeline {
namespace {

constexpr Tick kPageTicks = Tick{1} << kPageBits;

void pack(Packer& out, const Life& life, const Life& previous) {
  const auto put_after_birth = [&](Tick tick) { out.put(tick == 0 ? 0 : tick - life.born); };
  out.put(life.died - previous.died);
  out.put(life.died - life.born);
  put_after_birth(life.saved_from);
  put_after_birth(life.saved_until);
  put_after_birth(life.left_slot);
  out.put_change(life.address, previous.address);
  out.put_change(life.stream, previous.stream);
  const Context& context = life.context;
  for (const std::uint64_t number :
       {life.sizes.requested, life.sizes.allocated - life.sizes.requested, life.sizes.reserved,
        index(life.account), index(context.stack), index(context.site), index(context.module),
        index(context.node), index(context.range), index(context.phase), index(life.slot.loader),
        index(life.slot.worker + 1U), index(life.slot.slot + 1U), index(life.output_of),
        index(life.purpose),
        index(life.ending) << 2 | index(life.is_block) << 1 | index(life.is_mapped)}) {
    out.put(number);
  }
}

// Into a copy of the previous one.
void unpack(Unpacker& in, Life& life) {
  life.died += in.get();
  life.born = life.died - in.get();
  for (Tick* tick : {&life.saved_from, &life.saved_until, &life.left_slot}) {
    const Tick after = in.get();
    *tick = after == 0 ? 0 : life.born + after;
  }
  life.address = in.get_change(life.address);
  life.stream = in.get_change(life.stream);
  in.get(life.sizes.requested);
  life.sizes.allocated = life.sizes.requested + in.get();
  in.get(life.sizes.reserved);
  in.get(life.account);
  in.get(life.context.stack);
  in.get(life.context.site);
  in.get(life.context.module);
  in.get(life.context.node);
  in.get(life.context.range);
  in.get(life.context.phase);
  in.get(life.slot.loader);
  life.slot.worker = in.get() - 1;
  life.slot.slot = in.get() - 1;
  in.get(life.output_of);
  in.get(life.purpose);
  const std::uint64_t flags = in.get();
  life.ending = static_cast<Ending>(flags >> 2);
  life.is_block = (flags & 2) != 0;
  life.is_mapped = (flags & 1) != 0;
}

}  // namespace

Life life_of(const BlockLife& block) {
  const Bytes reserved = block.space == Space::shared ? format::in_whole_pages(block.allocated) : 0;
  return {.born = block.born,
          .died = block.died.tick,
          .saved_from = block.saved_from,
          .saved_until = block.saved_until,
          .left_slot = block.left_slot,
          .address = block.address,
          .stream = block.stream,
          .sizes = {block.requested, block.allocated, reserved},
          .account = block.accounts[kProcess],
          .context = block.context,
          .slot = block.slot,
          .output_of = block.output_of,
          .purpose = block.purpose,
          .ending = block.ending};
}

Life life_of(const SegmentLife& segment) {
  return {.born = segment.born.tick,
          .died = segment.died.tick,
          .address = segment.address,
          .stream = segment.stream,
          .sizes = {.reserved = segment.bytes},
          .account = segment.accounts[kProcess],
          .is_block = false,
          .is_mapped = segment.is_mapped};
}

void LifeWriter::add(const Life& life) {
  const std::size_t level = std::bit_width((life.born ^ life.died) >> kPageBits);
  const std::uint64_t place = life.died >> kPageBits >> level;
  if (level >= open_.size()) {
    open_.resize(level + 1);
    extents_.resize(level + 1);
  }
  OpenNode& node = open_[level];
  if (node.place != place) flush(level);
  node.place = place;
  pack(node.packer, life, node.previous);
  node.previous = life;
}

void LifeWriter::flush(std::size_t level) {
  OpenNode& node = open_[level];
  extents_[level].resize(node.place + 1);
  extents_[level][node.place] = file_.append(node.packer.bytes());
  node.packer.bytes().clear();
  node.previous = {};
}

TreeExtents LifeWriter::finish() {
  for (std::size_t level = 0; level < open_.size(); ++level) flush(level);
  open_.clear();
  return std::move(extents_);
}

std::shared_ptr<LifeTree::Node> LifeTree::node(std::size_t level, std::uint64_t place) {
  if (auto known = recent_.find({level, place})) return known;
  Node loaded;
  if (place < extents_[level].size()) {
    std::string bytes = file_.read(extents_[level][place]);
    constexpr std::size_t kShortestLife = 23;
    loaded.lives.reserve(bytes.size() / kShortestLife);
    Life life;
    for (Unpacker in(std::move(bytes)); in.has_more();) {
      unpack(in, life);
      loaded.lives.push_back(life);
    }
  }
  const std::size_t bytes = loaded.lives.size() * (sizeof(Life) + 4 * sizeof(Entry));
  return recent_.add({level, place}, std::move(loaded), bytes);
}

void LifeTree::sort_by_page(Node& node, std::size_t level) {
  node.by_page.resize(std::size_t{1} << level);
  for (std::uint32_t i = 0; i < node.lives.size(); ++i) {
    const Life& life = node.lives[i];
    const auto add = [&](Tick tick, Change::Kind kind) {
      node.by_page[(tick >> kPageBits) & (node.by_page.size() - 1)].push_back(
          {i, static_cast<std::uint16_t>(tick % kPageTicks), kind});
    };
    add(life.born, Change::born);
    add(life.died, Change::died);
    if (life.saved_from == 0) continue;
    add(life.saved_from, Change::saved);
    if (life.saved_until < life.died) add(life.saved_until, Change::released);
  }
}

const std::vector<Change>& LifeTree::changes_in(std::uint64_t page) {
  if (page_ == page) return changes_;
  const std::optional<std::uint64_t> before = std::exchange(page_, std::nullopt);
  changes_.assign(kPageTicks, {});
  path_.resize(extents_.size());
  for (std::size_t level = 0; level < extents_.size(); ++level) {
    if (!before || *before >> level != page >> level) path_[level] = node(level, page >> level);
    Node& holder = *path_[level];
    if (holder.by_page.empty()) sort_by_page(holder, level);
    for (const Entry& entry : holder.by_page[page & (holder.by_page.size() - 1)]) {
      changes_[entry.offset] = {&holder.lives[entry.life], entry.kind};
    }
  }
  page_ = page;
  return changes_;
}

}  // namespace pinscope::analyzer::timeline
