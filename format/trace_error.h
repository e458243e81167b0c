#pragma once

#include <stdexcept>

namespace pinscope::format {

// A trace that cannot be read or written. The message is one line for the user.
class TraceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A running job's launcher has rewritten the file. Reading again will do.
class TraceChanged : public TraceError {
 public:
  using TraceError::TraceError;
};

}  // namespace pinscope::format
