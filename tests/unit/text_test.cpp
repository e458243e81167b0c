#include "cli/terminal/text.h"

#include <gtest/gtest.h>

#include "cli/terminal/page.h"
#include "cli/typed_values.h"
#include "cli/user_error.h"

namespace pinscope::cli {
namespace {

TEST(Sizes, AreTakenAsPeopleTypeThem) {
  for (const char* text : {"40GiB", "40g", "40 gib", " 40Gi ", "40960M", "42949672960"}) {
    EXPECT_EQ(parse_size(text), 40ULL << 30) << text;
  }
  EXPECT_EQ(parse_size("40 GB"), 40'000'000'000);
  EXPECT_EQ(parse_size("1.5GiB"), 3ULL << 29);
  for (const char* text : {"", "GiB", "-1g", "1,5g", "40GBi", "nan", "inf", "99999999999t"}) {
    EXPECT_THROW(parse_size(text), UserError) << text;
  }
}

TEST(Sizes, AreShownInTheLargestUnitThatFits) {
  EXPECT_EQ(human_bytes(1023), "1023 B");
  EXPECT_EQ(human_bytes((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(human_bytes(36'626'704), "34.9 MiB");
  EXPECT_EQ(human_bytes(UINT64_MAX), "16.00 EiB");
}

TEST(Text, FromAJobCannotControlTheTerminal) {
  EXPECT_EQ(printable("a\x1b[2J\r\xc2\x9b\xff\xc0\x9b"), "a?[2J?????");
  EXPECT_EQ(printable("größe 模型"), "größe 模型");
}

TEST(Tables, AlignWideCharactersAndFitTheTerminal) {
  Page page({.width = 30});
  page.table({{"模型", "1", "short"}, {"abcde", "100", std::string(50, 'x')}}, "lrl");
  EXPECT_EQ(page.text(), "  模型     1  short\n  abcde  100  xxxxxxxxxxxxx...\n");
}

}  // namespace
}  // namespace pinscope::cli
