#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace pinscope::trainer {

// The run cannot go on. Its message is one line.
class Failure : public std::runtime_error {
 public:
  template <class... Values>
  explicit Failure(fmt::format_string<Values...> text, Values&&... values)
      : std::runtime_error(fmt::format(text, std::forward<Values>(values)...)) {}
};

// The cause is in what the user typed or gave.
class InputError : public Failure {
 public:
  using Failure::Failure;
};

}  // namespace pinscope::trainer
