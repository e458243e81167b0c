// The mock driver's state, which the other mocks share. Only one thread uses it.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <set>
#include <vector>

namespace mock {

inline constexpr std::size_t kMiB = 1 << 20;
// What a context takes, of which no call tells.
inline constexpr std::size_t kContextBytes = 400 * kMiB;

struct Driver {
  bool is_started = false;
  CUpti_CallbackFunc subscriber = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  std::vector<std::vector<char>> finished_work;
};
Driver& driver();

// CUPTI's clock, which is none of the system's.
std::uint64_t timestamp();

template <class Activity>
void finish(const Activity& activity) {
  const auto* bytes = reinterpret_cast<const char*>(&activity);
  if (driver().kinds.contains(activity.kind))
    driver().finished_work.emplace_back(bytes, bytes + sizeof activity);
}

}  // namespace mock
