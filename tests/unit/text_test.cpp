#include "cli/terminal/text.h"

#include <gtest/gtest.h>

#include "cli/terminal/page.h"
#include "cli/typed_values.h"
#include "cli/user_error.h"
#include "text/secrets.h"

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

TEST(Secrets, AreTakenOutOfACommand) {
  const std::vector<std::pair<std::string, std::string>> words = {
      {"--api-key=a b&c", "--api-key=REDACTED"},
      {"wandb.apiKey=abc", "wandb.apiKey=REDACTED"},
      {"+logger.token=abc", "+logger.token=REDACTED"},
      {"AWS_SECRET_ACCESS_KEY=a/b", "AWS_SECRET_ACCESS_KEY=REDACTED"},
      {"PGPASSWORD=1", "PGPASSWORD=REDACTED"},
      {"--db=postgres://me:p@s/s@host/x", "--db=postgres://me:REDACTED@host/x"},
      {"https://abc@host/a.git", "https://REDACTED@host/a.git"},
      {"https://host/a?x=1&X-Amz-Signature=f0&y=2",
       "https://host/a?x=1&X-Amz-Signature=REDACTED&y=2"},
      {"HF_TOKEN=abc", "HF_TOKEN=REDACTED"},
      {"python a.py --hf_token abc --key 'd e' -x",
       "python a.py --hf_token REDACTED --key 'REDACTED' -x"},
      {R"({"api_key": "abc", "lr": 1})", R"({"api_key": "REDACTED", "lr": 1})"},
      {"Authorization: Bearer abc", "Authorization: Bearer REDACTED"},
      {"hf_" + std::string(34, 'a'), "REDACTED"},
  };
  for (const auto& [word, clean] : words)
    EXPECT_EQ(without_secrets(std::vector{word}), std::vector{clean});
  for (const std::string name :
       {"DB.PASSWORD", "wandb.api_key", "--api-keys", "--hf-tokens", "--secrets"}) {
    EXPECT_EQ(without_secrets(std::vector<std::string>{name, "abc"}),
              (std::vector<std::string>{name, "REDACTED"}));
  }
  EXPECT_EQ(without_secrets("train --token \\\n  abc --lr 1"),
            "train --token \\\n  REDACTED --lr 1");
  const std::vector<std::string> apart = {"--token", "abc", "--use-auth-token", "--lr", "1"};
  EXPECT_EQ(without_secrets(apart),
            (std::vector<std::string>{"--token", "REDACTED", "--use-auth-token", "--lr", "1"}));
}

TEST(Secrets, AreNotAModelsTokensAndKeys) {
  const std::vector<std::string> command = {"hf_trainer_with_checkpointing.py",
                                            "--max-tokens=5",
                                            "--keys=x,y",
                                            "--tokenizer",
                                            "gpt2",
                                            "--pad_token=<pad>",
                                            "data.forces_key=REF",
                                            "http://host:80/a@b",
                                            "s3://bucket/key"};
  EXPECT_EQ(without_secrets(command), command);
  EXPECT_EQ(without_secrets("key = attend(token=x, api_key='a')", true),
            "key = attend(token=x, api_key='REDACTED')");
}

TEST(Tables, AlignWideCharactersAndFitTheTerminal) {
  Page page({.width = 30});
  page.table({{"模型", "1", "short"}, {"abcde", "100", std::string(50, 'x')}}, "lrl");
  EXPECT_EQ(page.text(), "  模型     1  short\n  abcde  100  xxxxxxxxxxxxx...\n");
}

}  // namespace
}  // namespace pinscope::cli
