#pragma once

#include <stdexcept>

namespace pinscope::cli {

inline constexpr int kCheckFailed = 1;
inline constexpr int kBadInput = 2;

// Ends the command with one line that names the cause.
class UserError : public std::runtime_error {
 public:
  explicit UserError(const std::string& message, int status = kBadInput)
      : std::runtime_error(message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

}  // namespace pinscope::cli
