#include "dryrun/model/calling_operator.h"

#include <dlfcn.h>
#include <unwind.h>

#include <charconv>
#include <map>
#include <string_view>
#include <vector>

#include "dryrun/model/address_space.h"
#include "dryrun/model/guarded.h"

namespace pinscope::dryrun {
namespace {

constexpr std::size_t kMaxFrames = 96;

// dladdr searches a library's symbols one by one, and PyTorch has a great many.
struct OperatorCache {
  std::map<Address, std::string> by_address;
};

// Not backtrace(), which would load libgcc_s into the job.
std::vector<Address> return_addresses() {
  std::vector<Address> addresses;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& found = *static_cast<std::vector<Address>*>(argument);
        found.push_back(_Unwind_GetIP(context));
        return found.size() < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &addresses);
  return addresses;
}

// Every operator is entered through at::_ops::NAME::call.
std::string operator_in(std::string_view symbol) {
  constexpr std::string_view kPrefix = "_ZN2at4_ops";
  if (!symbol.starts_with(kPrefix)) return {};
  symbol.remove_prefix(kPrefix.size());
  std::size_t length = 0;
  const char* name = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length).ptr;
  return std::string(symbol.substr(name - symbol.data(), length));
}

std::string operator_at(Address address) {
  {
    const Guarded<OperatorCache> cache;
    if (const auto found = cache->by_address.find(address); found != cache->by_address.end()) {
      return found->second;
    }
  }
  Dl_info info{};
  const bool named = dladdr(reinterpret_cast<void*>(address - 1), &info) != 0 && info.dli_sname;
  std::string name = named ? operator_in(info.dli_sname) : std::string();
  Guarded<OperatorCache>()->by_address.emplace(address, name);
  return name;
}

}  // namespace

std::string calling_operator() {
  const auto addresses = return_addresses();
  for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
    if (auto name = operator_at(*address); !name.empty()) return name;
  }
  return {};
}

}  // namespace pinscope::dryrun
