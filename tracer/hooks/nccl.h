#pragma once

#include <cstdint>

namespace pinscope::tracer {

// NCCL allocates on threads of its own. While just one of its calls is under way in the process,
// that is taken to be for this communicator. Otherwise it is 0.
std::uint64_t communicator_being_called();

}  // namespace pinscope::tracer
