// How the exported calls report their results.
#pragma once

#include <driver_types.h>

#include <cstdint>

#include "dryrun/model/contents.h"

namespace pinscope::dryrun {

// Keeps the error for cudaGetLastError, and returns it.
cudaError_t fail(cudaError_t error);

inline cudaError_t check(bool succeeded, cudaError_t error = cudaErrorInvalidValue) {
  return succeeded ? cudaSuccess : fail(error);
}

// Stores a result. Success is zero in every one of the libraries.
template <typename Status = cudaError_t, typename Out, typename Value>
Status answer(Out* out, const Value& value) {
  if (out != nullptr) *out = static_cast<Out>(value);
  return Status{};
}

// A handle for an object with no state. Callers only compare it with null and with other handles.
void* new_handle();

}  // namespace pinscope::dryrun

// These define calls that have no result but their status. On x86-64 a function may ignore its
// arguments, so they need no signature.
#define PINSCOPE_NO_EFFECT(name) \
  extern "C" int name() { return 0; }

#define PINSCOPE_COMPUTES(name)     \
  extern "C" int name() {           \
    pinscope::dryrun::run_kernel(); \
    return 0;                       \
  }

#define PINSCOPE_MAKES_HANDLE(name)           \
  extern "C" int name(void** handle) {        \
    *handle = pinscope::dryrun::new_handle(); \
    return 0;                                 \
  }
