#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "trainer/base/error.h"

namespace pinscope::trainer {

class ScratchFile {
 public:
  explicit ScratchFile(std::string_view text) { std::ofstream(path, std::ios::binary) << text; }
  ~ScratchFile() { unlink(path.c_str()); }

  // The message of the InputError that `work` throws, with FILE for this file's path.
  std::string refusal(const auto& work) const {
    try {
      work();
    } catch (const InputError& error) {
      std::string message = error.what();
      return message.starts_with(path) ? message.replace(0, path.size(), "FILE") : message;
    }
    return "accepted";
  }

  const std::string path = fmt::format("{}trainer-{}-{}", testing::TempDir(), getpid(), ++made);

 private:
  static inline int made = 0;
};

}  // namespace pinscope::trainer
