#include "tracer/hooks/hook.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "tracer/core/symbols.h"

// Each exported symbol is a jump to its handler. A versioned one is exported under that version
// alone, so a program that only probes for the plain name does not find it.
#define PINSCOPE_EXPORT(name, symbol, version)                    \
  asm(".pushsection .text\n"                                      \
      ".ifc \"" version                                           \
      "\",\"\"\n"                                                 \
      ".globl " symbol                                            \
      "\n"                                                        \
      ".type " symbol ", @function\n" symbol                      \
      ":\n"                                                       \
      ".else\n"                                                   \
      ".globl pinscope_versioned_" #name                          \
      "\n"                                                        \
      ".type pinscope_versioned_" #name                           \
      ", @function\n"                                             \
      ".symver pinscope_versioned_" #name ", " symbol "@" version \
      "\n"                                                        \
      "pinscope_versioned_" #name                                 \
      ":\n"                                                       \
      ".endif\n"                                                  \
      "jmp pinscope_hook_" #name                                  \
      "\n"                                                        \
      ".popsection\n");
PINSCOPE_HOOKS(PINSCOPE_EXPORT)
#undef PINSCOPE_EXPORT

namespace pinscope::tracer {
namespace {

struct Row {
  const char* symbol;
  const char* version;
};

constexpr std::array kRows = {
#define PINSCOPE_ROW(name, symbol, version) Row{symbol, version},
    PINSCOPE_HOOKS(PINSCOPE_ROW)
#undef PINSCOPE_ROW
};

}  // namespace

constinit std::atomic<void*> g_next[static_cast<int>(Hook::count)] = {};

const char* symbol_of(Hook hook) { return kRows[static_cast<int>(hook)].symbol; }

const char* version_of(Hook hook) {
  const char* version = kRows[static_cast<int>(hook)].version;
  return version[0] == '\0' ? nullptr : version;
}

void* find_next(Hook hook) {
  if (void* known = known_next(hook)) return known;
  void* function = find_next_symbol(kRows[static_cast<int>(hook)].symbol, version_of(hook));
  g_next[static_cast<int>(hook)] = function;
  return function;
}

void* find_next_or_exit(Hook hook) {
  if (void* function = find_next(hook)) return function;
  // The program calls what nothing defines. Without the tracer, the loader would end it likewise.
  dprintf(STDERR_FILENO, "symbol lookup error: undefined symbol: %s\n",
          kRows[static_cast<int>(hook)].symbol);
  syscall(SYS_exit_group, 127);
  __builtin_unreachable();
}

}  // namespace pinscope::tracer
