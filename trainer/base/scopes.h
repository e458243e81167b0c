// What the trainer tells pinscope. Untraced, each does nothing.
#pragma once

#include <pinscope.h>

#include <string>

namespace pinscope::trainer {

template <int kKind>
class TracedScope {
 public:
  explicit TracedScope(const std::string& name) { pinscope_begin(kKind, name.c_str()); }
  TracedScope(const TracedScope&) = delete;
  TracedScope& operator=(const TracedScope&) = delete;
  ~TracedScope() { pinscope_end(kKind); }
};

using InModule = TracedScope<PINSCOPE_MODULE>;
using InRange = TracedScope<PINSCOPE_RANGE>;
using InOptimizer = TracedScope<PINSCOPE_OPTIMIZER>;

}  // namespace pinscope::trainer
