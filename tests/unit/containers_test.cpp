#include "analyzer/code/containers.h"

#include <gtest/gtest.h>

#include <sstream>

namespace pinscope::analyzer {
namespace {

constexpr const char* kScript = R"py("""As in:
history.append(loss)
"""
class Net:
    def __init__(self):
        self.layers.append(Block())
        self.head.register_forward_hook(self.save)

    @functools.lru_cache(maxsize=None)
    def save(
        self, output
    ):
        self.preds[key].append(output)
def train():
    losses.append(loss)
    # losses.append(other)
    history += [loss]
    hook = lambda *io: seen.append(io)
def evaluate():
    if keep: losses.append(loss)
    cache[path] = decode(path)
    cache[path] == other
    all_losses.append(loss)
rows.append(1)
rows.append(2)
rows.append(3)
)py";

using Lines = std::vector<std::uint32_t>;

Lines lines_that_fill(std::string_view path, std::string_view function = "") {
  std::vector<std::string> lines;
  std::istringstream script(kScript);
  for (std::string line; std::getline(script, line);) lines.push_back(line);
  CodeTable code;
  const std::vector<std::string> containers = containers_on(path);
  for (const Insertion& insertion :
       insertions_in(code.intern("train.py"), lines, {containers.begin(), containers.end()}))
    code.insertions.insert(insertion);
  Lines found;
  for (const Insertion& insertion :
       insertions_for(code, {code.intern(path), code.intern(function)}))
    found.push_back(insertion.site.line);
  return found;
}

TEST(Containers, AVariableIsFilledInItsOwnFunction) {
  EXPECT_EQ(lines_that_fill("losses[*]", "train"), Lines{15});
  EXPECT_EQ(lines_that_fill("losses[*]", "evaluate"), Lines{20});
  EXPECT_EQ(lines_that_fill("losses[*]", "test"), Lines{});
  EXPECT_EQ(lines_that_fill("seen[*][*]", "train"), Lines{18});
}

TEST(Containers, AGlobalIsFilledAnywhereButInAString) {
  EXPECT_EQ(lines_that_fill("history[*]"), Lines{17});
  EXPECT_EQ(lines_that_fill("cache[*].image"), Lines{21});
}

TEST(Containers, AnAttributeIsNotAVariableOfTheSameName) {
  EXPECT_EQ(lines_that_fill("metric.preds[*][*]", "train"), Lines{13});
  EXPECT_EQ(lines_that_fill("metric.losses[*]"), Lines{});
}

TEST(Containers, HooksAndCachesLeadToWhereTheyAreDeclared) {
  EXPECT_EQ(lines_that_fill("net.head._forward_hooks[*].preds[*]"), (Lines{7, 13}));
  EXPECT_EQ(lines_that_fill("Net.save -> lru_cache[*]"), Lines{9});
}

TEST(Containers, NoLineIsNamedWhereItWouldBeAGuess) {
  EXPECT_EQ(lines_that_fill("rows[*]"), Lines{});
  EXPECT_EQ(lines_that_fill("net.layers[*].state"), Lines{});
}

}  // namespace
}  // namespace pinscope::analyzer
