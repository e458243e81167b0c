// The kinds of value that a key takes. `set` throws an InputError that reads on from the key's
// name.
#pragma once

#include "trainer/base/error.h"
#include "trainer/base/text.h"

namespace pinscope::trainer {

struct Flag {
  bool& target;
  void set(const std::string& text) const;
  std::string shown() const { return target ? "true" : "false"; }
};

struct Count {
  std::int64_t& target;
  std::int64_t least, most;
  void set(const std::string& text) const;
  std::string shown() const { return std::to_string(target); }
};

struct Amount {
  double& target;
  double least, most;
  void set(const std::string& text) const;
  std::string shown() const { return fmt::format("{}", target); }
};

// "[32, 64]", "32,64" or "32/64".
struct Widths {
  static constexpr std::int64_t kWidest = 16384;
  std::vector<std::int64_t>& target;
  void set(const std::string& text) const;
  std::string shown() const;
};

struct Choice {
  std::string& target;
  std::vector<std::string> choices;
  void set(const std::string& text) const;
  std::string shown() const { return target; }
};

struct Word {
  std::string& target;
  void set(const std::string& text) const { target = text; }
  std::string shown() const { return target; }
};

// A leading ~, $NAME and ${NAME} are expanded, as no shell has seen a path in a file.
struct Path {
  std::string& target;
  void set(const std::string& text) const;
  std::string shown() const { return target; }
};

}  // namespace pinscope::trainer
