// The life of every block and segment, stored so that those of any moment are quick to find.
//
// The ledger's changes are cut into pages, which are the leaves of a binary tree. A life is stored
// once, in the lowest node that spans it. So what is live in a page lies on the path from that leaf
// to the root, and no node holds more than was live at its middle. Lives come in the order of their
// ends, so each level is written in one pass.
#pragma once

#include <vector>

#include "analyzer/history/history.h"
#include "analyzer/timeline/blobs.h"
#include "analyzer/timeline/recent.h"

namespace pinscope::analyzer::timeline {

// A segment has only `reserved`. A shared block is its own segment, and has all three sizes.
struct Life {
  Tick born = 0;
  Tick died = 0;
  Tick saved_from = 0;  // 0 if never
  Tick saved_until = 0;
  Tick left_slot = 0;
  std::uint64_t address = 0;
  std::uint64_t stream = 0;
  Sizes sizes;
  AccountId account = AccountId::none;  // its process's
  Context context;
  SlotAddress slot;
  TextId output_of = TextId::none;
  Purpose purpose = Purpose::unknown;
  Ending ending = Ending::freed;
  bool is_block = true;
  bool is_mapped = false;  // a page of an expandable segment

  bool is_live_at(Tick tick) const { return born <= tick && tick < died; }
  Role role_at(Tick tick) const {
    return role_of(purpose, saved_from != 0 && saved_from <= tick && tick < saved_until);
  }
};

Life life_of(const BlockLife& block);
Life life_of(const SegmentLife& segment);

inline constexpr int kPageBits = 15;

// By level, from the leaves, and then by place.
using TreeExtents = std::vector<std::vector<Extent>>;

class LifeWriter {
 public:
  explicit LifeWriter(BlobFile& file) : file_(file) {}

  void add(const Life& life);
  TreeExtents finish();

 private:
  struct OpenNode {
    std::uint64_t place = 0;
    Packer packer;
    Life previous;
  };
  void flush(std::size_t level);

  BlobFile& file_;
  std::vector<OpenNode> open_;
  TreeExtents extents_;
};

struct Change {
  enum Kind : std::uint8_t { none, born, saved, released, died };
  const Life* life = nullptr;
  Kind kind = none;
};

class LifeTree {
 public:
  LifeTree(const BlobFile& file, const TreeExtents& extents) : file_(file), extents_(extents) {}

  template <class Visit>
  void for_each_live(Tick tick, const Visit& visit) {
    for (std::size_t level = 0; level < extents_.size(); ++level) {
      const std::shared_ptr<Node> holder = node(level, tick >> kPageBits >> level);
      for (const Life& life : holder->lives) {
        if (life.is_live_at(tick)) visit(life);
      }
    }
  }

  // One entry for each tick of the page. They are valid until the next call.
  const std::vector<Change>& changes_in(std::uint64_t page);

 private:
  struct Entry {
    std::uint32_t life = 0;
    std::uint16_t offset = 0;  // in its page
    Change::Kind kind = Change::none;
  };
  struct Node {
    std::vector<Life> lives;
    std::vector<std::vector<Entry>> by_page;  // made when first needed
  };

  std::shared_ptr<Node> node(std::size_t level, std::uint64_t place);
  static void sort_by_page(Node& node, std::size_t level);

  const BlobFile& file_;
  const TreeExtents& extents_;
  Recent<std::pair<std::size_t, std::uint64_t>, Node> recent_{96 << 20};

  std::optional<std::uint64_t> page_;
  std::vector<std::shared_ptr<Node>> path_;  // which `changes_` points into
  std::vector<Change> changes_;
};

}  // namespace pinscope::analyzer::timeline
