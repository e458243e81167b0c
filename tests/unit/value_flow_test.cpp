#include "analyzer/code/value_flow.h"

#include <gtest/gtest.h>

#include <ranges>

namespace pinscope::analyzer {
namespace {

// The read is on the line with READ.
format::Flow flow_in(std::string_view file) {
  std::vector<std::string> lines;
  for (const auto line : std::views::split(file, '\n'))
    lines.emplace_back(line.begin(), line.end());
  const auto read = std::ranges::find_if(
      lines, [](auto& line) { return line.find("READ") != std::string::npos; });
  return flow_from(lines, read - lines.begin());
}

TEST(ValueFlow, FollowsANameToWhereItSizesATensorOrPicksABranch) {
  for (const char* file : {
           "mean = READ\nx = x[:, :max(8, int(mean))]",
           "for x in data:\n  embed(x[:, :n])\n  n += READ",
           "n = READ\nhalf = n // 2\ny = torch.zeros(half)",
           "if READ:\n  count += 1\n\n  loss = loss + head(h).mean()\nstep()",
           "if READ: continue\nelse:\n  model(x)",
           "is_rare = READ\nif is_rare: loss += head(h)",
       }) {
    EXPECT_EQ(flow_in(file), format::Flow::shapes) << file;
  }
}

TEST(ValueFlow, KnowsATally) {
  for (const char* file : {
           "correct = READ\nshare = correct / 32\nprint(share)\nstats['correct'] = 1",
           "def accuracy(scores, labels):\n  return READ",
           "def train():\n  n = READ\n  total += n\ndef other(n):\n  return x[:n]",
           "loss = READ\nif loss < best:\n  best = loss\n  torch.save(model, path)\nmodel(x)",
       }) {
    EXPECT_EQ(flow_in(file), format::Flow::tallied) << file;
  }
}

TEST(ValueFlow, DoesNotKnowWhatOtherCodeDoes) {
  for (const char* file :
       {"n = READ\nmodel(x, n)", "def longest(x):\n  return READ",
        "def f():\n  n = READ\n  return n", "a, b = READ", "if READ:\n  break"}) {
    EXPECT_EQ(flow_in(file), format::Flow::unknown) << file;
  }
}

}  // namespace
}  // namespace pinscope::analyzer
