#pragma once

#include <stdexcept>

namespace pinscope::format {

// A trace that cannot be read or written. The message is one line for the user.
class TraceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace pinscope::format
