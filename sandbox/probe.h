#pragma once

namespace pinscope::sandbox {

// access() finds this only in a process whose changes to files are being diverted.
inline constexpr const char* kProbePath = "/.pinscope-sandbox";

}  // namespace pinscope::sandbox
