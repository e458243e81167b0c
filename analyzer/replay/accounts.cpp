// Which accounts of the ledger a process's memory goes to.

#include <algorithm>

#include "analyzer/replay/handlers.h"

namespace pinscope::analyzer {
namespace {

// Processes may number the GPUs differently, so a GPU is known by its UUID where there is one.
bool is_same(const Memory& a, const Memory& b) {
  return a.space == b.space && a.host == b.host && a.gpu_uuid == b.gpu_uuid &&
         (!a.gpu_uuid.empty() || a.device == b.device);
}

Accounts open_share(const Where& where, Memory memory) {
  std::vector<Memory>& memories = where.job().memories;
  memory.host = where.process().host;
  auto known = std::ranges::find_if(memories, [&](const Memory& m) { return is_same(m, memory); });
  if (known == memories.end()) {
    memory.account = where.ledger().open_account();
    if (!memory.gpu_uuid.empty()) where.host().gpus[memory.gpu_uuid] = memories.size();
    known = memories.insert(known, memory);
  }
  const Accounts accounts = {known->account, where.ledger().open_account()};
  where.process().memories.push_back(
      {static_cast<std::size_t>(known - memories.begin()), memory.device, accounts});
  return accounts;
}

}  // namespace

Accounts host_accounts(const Where& where, Space space) {
  Accounts& accounts = where.state.host_accounts[index(space)];
  if (accounts[kWhole] == AccountId::none) accounts = open_share(where, {.space = space});
  return accounts;
}

DeviceState& device_state(const Where& where, std::uint32_t device) {
  const auto [entry, is_new] = where.state.devices.try_emplace(device);
  if (is_new)
    entry->second.accounts = open_share(where, {.space = Space::device, .device = device});
  return entry->second;
}

void apply(const Where& where, const format::Gpu& gpu) {
  const auto [entry, is_new] = where.state.devices.try_emplace(gpu.device);
  if (!is_new) {
    // In stored traces, the pages of an expandable segment can come before this.
    Memory& memory =
        *std::ranges::find(where.job().memories, entry->second.accounts[kWhole], &Memory::account);
    if (memory.capacity) return;
    memory.gpu_name = gpu.name;
    memory.capacity = gpu.capacity;
    return;
  }
  entry->second.accounts = open_share(where, {.space = Space::device,
                                              .device = gpu.device,
                                              .gpu_uuid = std::string(gpu.uuid),
                                              .gpu_name = std::string(gpu.name),
                                              .capacity = gpu.capacity});
}

}  // namespace pinscope::analyzer
