#pragma once

#include "format/records.h"

#define PINSCOPE_EXPORTED extern "C" __attribute__((visibility("default")))

namespace pinscope::tracer {

// Records the loader under a new handle, which it returns. An identity of 0 is a new loader.
format::u32 open_loader(format::LoaderOpen loader);

}  // namespace pinscope::tracer
