#include "dryrun/model/guesses.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <map>

#include "dryrun/model/guarded.h"
#include "dryrun/model/ranges.h"

namespace pinscope::dryrun {
namespace {

enum class KernelKind {
  // all(), and * and & on booleans, with which isfinite() ends. Jobs use these to assert that their
  // data is sound.
  kConjunction,
  // max() of int64. Graph libraries size their outputs by it.
  kLargestIndex,
};

struct KernelPattern {
  const char* name_part;
  KernelKind kind;
};

constexpr std::array<KernelPattern, 4> kKernelPatterns = {{
    {"15and_kernel_cuda", KernelKind::kConjunction},
    {"10MulFunctorIbE", KernelKind::kConjunction},
    {"17BitwiseAndFunctorIbE", KernelKind::kConjunction},
    {"8ReduceOpIlNS0_14func_wrapper_tIlNS0_13MaxNanFunctorIlE", KernelKind::kLargestIndex},
}};

// The start of that kernel's one argument, at::native::ReduceOp, in PyTorch 2.4 to 2.16. With
// another layout the checks in largest_index fail, and the result reads as zero.
struct ReduceArgument {
  std::int64_t functor;
  std::int64_t identity;
  int element_bytes;
  int inputs;
  int outputs;
  std::array<std::byte, 964> tiling_and_strides;
  Address source;
};

constexpr std::size_t kMaxIndexBytes = std::size_t{4} << 20;

struct Indices {
  std::size_t bytes;
  std::int64_t largest;
};

struct GuessState {
  std::map<const void*, KernelKind> kernels;
  // Kept across kernels, which might have overwritten them: hence only a guess.
  std::map<Address, Indices> uploads;
};

// Stops at the first value that is no index, which for other data is nearly always the first.
std::optional<std::int64_t> largest_if_indices(std::span<const std::byte> values) {
  if (values.size() > kMaxIndexBytes || values.size() % sizeof(std::int64_t) != 0) return {};
  std::int64_t largest = 0;
  for (std::size_t offset = 0; offset < values.size(); offset += sizeof largest) {
    std::int64_t index = 0;
    std::memcpy(&index, &values[offset], sizeof index);
    if (index < 0 || index > std::numeric_limits<int>::max()) return {};
    largest = std::max(largest, index);
  }
  return largest;
}

std::optional<Guess> largest_index(const GuessState& state, const ReduceArgument& reduce) {
  if (reduce.identity != std::numeric_limits<std::int64_t>::min() ||
      reduce.element_bytes != sizeof(std::int64_t) || reduce.outputs != 1) {
    return {};
  }
  const auto upload = state.uploads.find(reduce.source);
  if (upload == state.uploads.end()) return {};
  if (upload->second.bytes != reduce.inputs * sizeof(std::int64_t)) return {};
  return Guess{upload->second.largest, sizeof(std::int64_t),
               "the largest index that the host had copied there"};
}

}  // namespace

void register_kernel(const void* function, const char* mangled_name) {
  for (const auto& [name_part, kind] : kKernelPatterns) {
    if (std::strstr(mangled_name, name_part) != nullptr) {
      Guarded<GuessState>()->kernels[function] = kind;
    }
  }
}

void observe_upload(Address to, std::span<const std::byte> values) {
  const auto largest = largest_if_indices(values);
  const Guarded<GuessState> state;
  auto& uploads = state->uploads;
  if (const auto older = find_containing(uploads, to); older != uploads.end()) uploads.erase(older);
  uploads.erase(uploads.lower_bound(to), uploads.lower_bound(to + values.size()));
  if (largest) uploads.emplace(to, Indices{values.size(), *largest});
}

std::optional<Guess> guess_result(const void* function, void** arguments) {
  const Guarded<GuessState> state;
  const auto kernel = state->kernels.find(function);
  if (kernel == state->kernels.end()) return {};
  if (kernel->second == KernelKind::kConjunction) return Guess{1, sizeof(bool), "true"};
  return largest_index(*state, *static_cast<const ReduceArgument*>(arguments[0]));
}

}  // namespace pinscope::dryrun
