// How a row of table.h gets its handler, and how the handler calls what it stands in for.
//
//   PINSCOPE_HOOK(void, free_cpu)(void* data) {
//     ...
//     PINSCOPE_NEXT(free_cpu)(data);
//   }
//
// Handlers are written against the x86-64 calling convention, not the C++ types: an object that is
// returned or passed by value, unless it is trivial, travels as a pointer.
#pragma once

#include <atomic>

#include "tracer/hooks/table.h"

namespace pinscope::tracer {

enum class Hook : std::uint8_t {
#define PINSCOPE_ENUMERATOR(name, symbol, version) name,
  PINSCOPE_HOOKS(PINSCOPE_ENUMERATOR)
#undef PINSCOPE_ENUMERATOR
      count
};

extern constinit std::atomic<void*> g_next[static_cast<int>(Hook::count)];

// Null if no loaded library defines the hook's symbol.
void* find_next(Hook hook);
void* find_next_or_exit(Hook hook);

// Null until it has been looked for. This never takes a lock.
inline void* known_next(Hook hook) {
  return g_next[static_cast<int>(hook)].load(std::memory_order_relaxed);
}

inline void* next(Hook hook) {
  void* function = known_next(hook);
  return function != nullptr ? function : find_next_or_exit(hook);
}

const char* symbol_of(Hook hook);
// The version that the hook's symbol has, or null.
const char* version_of(Hook hook);

#define PINSCOPE_HOOK(Result, name) extern "C" Result pinscope_hook_##name
#define PINSCOPE_NEXT(name) reinterpret_cast<decltype(&pinscope_hook_##name)>(next(Hook::name))

// Makes `handler(Hook, arguments...)` the handler of both versions of a CUDA row.
#define PINSCOPE_CUDA_HOOK(name, handler, parameters, ...)                                   \
  PINSCOPE_HOOK(int, name##_12) parameters { return handler(Hook::name##_12, __VA_ARGS__); } \
  PINSCOPE_HOOK(int, name##_13) parameters { return handler(Hook::name##_13, __VA_ARGS__); }

// Calls a CUDA function, whose result is its status.
template <class... Arguments>
int call_next(Hook hook, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(next(hook))(arguments...);
}

// Sets a variable until the end of the scope, also when an exception passes.
template <class Value>
class ScopedValue {
 public:
  ScopedValue(Value& variable, Value value) : variable_(variable), outer_(variable) {
    variable = value;
  }
  ~ScopedValue() { variable_ = outer_; }
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;

 private:
  Value& variable_;
  Value outer_;
};

// Runs a function at the end of the scope, also when an exception passes.
template <class Function>
class AtScopeExit {
 public:
  explicit AtScopeExit(Function function) : function_(function) {}
  ~AtScopeExit() noexcept(false) { function_(); }
  AtScopeExit(const AtScopeExit&) = delete;
  AtScopeExit& operator=(const AtScopeExit&) = delete;

 private:
  Function function_;
};

}  // namespace pinscope::tracer
