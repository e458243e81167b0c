#include "trainer/distributed/group.h"

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "trainer/base/error.h"
#include "trainer/base/text.h"
#include "trainer/distributed/backends.h"
#include "trainer/distributed/heartbeat.h"

namespace pinscope::trainer {
namespace {

using StorePointer = c10::intrusive_ptr<c10d::Store>;

StorePointer connect_to_store(const Launch& launch, bool serves,
                              std::chrono::milliseconds timeout) {
  const c10d::TCPStoreOptions options = {
      .port = launch.master_port, .isServer = serves, .waitWorkers = false, .timeout = timeout};
  return c10::make_intrusive<c10d::PrefixStore>(
      "pinscope-train/" + launch.attempt,
      c10::make_intrusive<c10d::TCPStore>(launch.master_address, options));
}

void wait_for_all(c10d::Store& store, const std::string& point, int ranks) {
  if (store.add(point + "/count", 1) == ranks) store.set(point + "/all", "");
  store.wait({point + "/all"});
}

// Rank 0 may hold the store, so it goes last.
void leave_store(c10d::Store& store, const Launch& launch) {
  if (launch.rank != 0) {
    store.set(fmt::format("gone/{}", launch.rank), "");
    return;
  }
  for (int rank = 1; rank < launch.ranks; ++rank) store.wait({fmt::format("gone/{}", rank)});
}

// Every rank hears of a difference, so that none waits for one that has left.
void meet_and_agree(c10d::Store& store, const Launch& launch, const std::string& fingerprint) {
  if (launch.rank == 0) store.set("fingerprint", fingerprint);
  const std::string first_ranks = store.get_to_str("fingerprint");
  const std::vector<std::string_view> mine = split(fingerprint, "\n");
  const std::vector<std::string_view> theirs = split(first_ranks, "\n");
  const auto [here, there] = std::ranges::mismatch(mine, theirs);
  if (here != mine.end() && there != theirs.end()) {
    store.set("difference",
              fmt::format("rank {} has {}, but rank 0 has {}", launch.rank, *here, *there));
  }
  wait_for_all(store, "start", launch.ranks);
  if (!store.check({"difference"})) return;
  const std::string difference = store.get_to_str("difference");
  leave_store(store, launch);
  throw InputError("{}", difference);
}

// Gloo starts its messages with a place in its own source.
std::string_view reason_in(const std::exception& error) {
  std::string_view reason = error.what();
  if (reason.starts_with('[')) reason.remove_prefix(reason.find("] ") + 2);
  return reason.substr(0, std::min(reason.find('\n'), reason.find(". ")));
}

}  // namespace

struct Group::Connections {
  StorePointer store;
  std::optional<Heartbeat> heartbeat;
  c10::intrusive_ptr<c10d::Backend> backend;
};

Group::Group(const Launch& launch, c10::Device device, const DdpConfig& config,
             const std::string& fingerprint)
    : launch_(launch) {
  if (launch.ranks == 1) return;
  const std::chrono::milliseconds timeout(std::llround(1000 * config.timeout));
  connections_ = std::make_unique<Connections>();
  auto& [store, heartbeat, backend] = *connections_;
  try {
    store = connect_to_store(launch, launch.rank == 0 && !launch.launcher_has_store, timeout);
    meet_and_agree(*store, launch, fingerprint);
    heartbeat.emplace(connect_to_store(launch, false, timeout), launch, config.heartbeat_timeout);
    backend = (device.is_cuda() ? make_nccl : make_gloo)(store, launch, timeout);
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw Failure("the {} ranks did not meet at {}:{}: {}", launch.ranks, launch.master_address,
                  launch.master_port, reason_in(error));
  }
}

// After a failure, closing a connection could wait for a rank that is gone. The process is ending.
Group::~Group() { std::ignore = connections_.release(); }

std::string Group::backend_name() const { return connections_->backend->getBackendName(); }

Group::Pending Group::start_sum(const at::Tensor& tensor) {
  if (is_alone()) return [] {};
  std::vector<at::Tensor> tensors = {tensor};
  return [work = connections_->backend->allreduce(tensors)] {
    try {
      work->wait();
    } catch (const std::exception& error) {
      throw Failure("another rank has died or is stuck: {}", reason_in(error));
    }
  };
}

void Group::leave() {
  if (is_alone()) return;
  auto& [store, heartbeat, backend] = *connections_;
  try {
    // A rank that closes early would cut off the end of another's last sum.
    wait_for_all(*store, "end", launch_.ranks);
    heartbeat->sign_off();
    backend->shutdown();
    backend.reset();
    leave_store(*store, launch_);
  } catch (const c10::DistError& error) {
    say(fmt::format("rank {}: training is complete, but another rank left early: {}", launch_.rank,
                    reason_in(error)));
    return;
  }
  connections_.reset();
}

}  // namespace pinscope::trainer
