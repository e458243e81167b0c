#include "trainer/loader/loader.h"

#include <ATen/MapAllocator.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/DeviceGuard.h>
#include <pinscope.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "trainer/base/error.h"

namespace pinscope::trainer {
namespace {

std::uint32_t open_traced_loader(const Loader::Settings& settings, bool pins) {
  const DataConfig& data = settings.data;
  const std::int64_t own_batch_size = (data.batch_size + settings.ranks - 1) / settings.ranks;
  return pinscope_loader_open(settings.name.c_str(), data.num_workers,
                              data.num_workers != 0 ? data.prefetch_factor : 0,
                              data.max_atoms == 0 ? own_batch_size : 0, pins ? 1 : 0);
}

}  // namespace

Loader::Loader(Settings settings, Plan plan, const std::function<Collator()>& make_collator)
    : settings_(std::move(settings)),
      pins_(settings_.data.pin_memory && settings_.device.is_cuda()),
      plan_(std::move(plan)),
      traced_as_(open_traced_loader(settings_, pins_)) {
  if (settings_.data.num_workers == 0) {
    collator_.emplace(make_collator());
    return;
  }
  std::vector<int> sockets;
  for (int index = 0; index < settings_.data.num_workers; ++index) {
    const Worker& worker = workers_.emplace_back(index, make_collator, sockets);
    sockets.push_back(worker.socket());
    pinscope_loader_worker(traced_as_, index, worker.pid());
  }
  wake_up_ = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  fill_slots();
  pinning_thread_ = std::thread([this] {
    try {
      take_in_batches();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
      changed_.notify_all();
    }
  });
}

Loader::~Loader() {
  if (pinning_thread_.joinable()) {
    {
      const std::scoped_lock lock(mutex_);
      is_closing_ = true;
    }
    eventfd_write(wake_up_.get(), 1);
    pinning_thread_.join();
  }
  pinscope_loader_event(traced_as_, PINSCOPE_CLOSE);
}

std::optional<Loader::Item> Loader::next() {
  if (collator_) fill_slots();
  if (dispatched_.empty()) return std::nullopt;
  Dispatched batch = std::move(dispatched_.front());
  dispatched_.pop_front();
  at::Tensor bytes;
  if (!batch.work.structures.empty()) {
    pinscope_loader_event(traced_as_, PINSCOPE_WAIT_BEGIN);
    bytes = collator_ ? fetch_here(batch) : wait_for(batch.number);
    pinscope_batch_event(traced_as_, batch.number, PINSCOPE_HAND_OVER, 0);
    pinscope_loader_event(traced_as_, PINSCOPE_WAIT_END);
    --taken_slots_;
  }
  if (!collator_) fill_slots();
  return Item{std::move(batch.work), std::move(bytes)};
}

void Loader::fill_slots() {
  const std::int64_t slots = collator_ ? 1 : std::ssize(workers_) * settings_.data.prefetch_factor;
  // A rank may never get a share, and must not plan the whole run ahead while it looks for one.
  while (taken_slots_ < slots && std::ssize(dispatched_) < 4 * slots) {
    std::optional<Work> work = plan_.next();
    if (!work) return;
    const Dispatched& batch = dispatched_.emplace_back(Dispatched{std::move(*work), numbered_});
    if (batch.work.structures.empty()) continue;
    ++numbered_;
    ++taken_slots_;
    if (collator_) continue;
    const std::size_t worker = batch.number % workers_.size();
    pinscope_batch_event(traced_as_, batch.number, PINSCOPE_DISPATCH, worker);
    const std::scoped_lock lock(mutex_);
    workers_[worker].request(batch.number, batch.work.structures);
    if (workers_[worker].has_unsent_requests()) eventfd_write(wake_up_.get(), 1);
  }
}

at::Tensor Loader::fetch_here(const Dispatched& batch) {
  at::Tensor bytes;
  pinscope_batch_event(traced_as_, batch.number, PINSCOPE_FETCH_BEGIN, 0);
  collator_->collate(batch.work.structures, [&](std::size_t size) {
    bytes = at::empty({static_cast<std::int64_t>(size)}, at::kByte);
    return static_cast<std::byte*>(bytes.data_ptr());
  });
  pinscope_batch_event(traced_as_, batch.number, PINSCOPE_FETCH_END, 0);
  return pinned(bytes, batch.number);
}

at::Tensor Loader::wait_for(std::int64_t number) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(settings_.data.timeout),
                    [&] { return failure_ || arrived_.contains(number); });
  if (auto batch = arrived_.extract(number)) return std::move(batch.mapped());
  if (failure_) std::rethrow_exception(failure_);
  const std::size_t worker = number % workers_.size();
  throw Failure("loader worker {} (pid {}) gave no batch in {:g} s; data.timeout sets that limit",
                worker, workers_[worker].pid(), settings_.data.timeout);
}

void Loader::take_in_batches() {
  // Pinning would otherwise make a context on the first GPU, whichever one is this rank's.
  const c10::DeviceGuard on_own_gpu(pins_ ? settings_.device : c10::Device(c10::kCPU));
  while (true) {
    std::vector<pollfd> watched;
    {
      const std::scoped_lock lock(mutex_);
      if (is_closing_) return;
      for (Worker& worker : workers_) {
        if (worker.has_unsent_requests()) worker.flush();
        const short events = worker.has_unsent_requests() ? POLLIN | POLLOUT : POLLIN;
        watched.push_back({worker.socket(), events, 0});
      }
    }
    watched.push_back({wake_up_.get(), POLLIN, 0});
    poll(watched.data(), watched.size(), -1);
    eventfd_t wake_ups = 0;
    eventfd_read(wake_up_.get(), &wake_ups);
    for (std::size_t worker = 0; worker < workers_.size(); ++worker) {
      if ((watched[worker].revents & ~POLLOUT) == 0) continue;
      Worker::Reply reply = workers_[worker].receive();
      const std::int64_t number = reply.number;
      at::Tensor bytes = taken_in(std::move(reply));
      const std::scoped_lock lock(mutex_);
      arrived_[number] = std::move(bytes);
      changed_.notify_all();
    }
  }
}

at::Tensor Loader::taken_in(Worker::Reply reply) const {
  constexpr int kSentSegment =
      at::ALLOCATOR_MAPPED_SHAREDMEM | at::ALLOCATOR_MAPPED_NOCREATE | at::ALLOCATOR_MAPPED_FROMFD;
  pinscope_shared_received(reply.segment.get());
  const auto segment = std::make_shared<at::MapAllocator>(at::WITH_FD, "", reply.segment.release(),
                                                          kSentSegment, reply.bytes);
  const auto keep_mapped = [segment](void* /*data*/) {};
  return pinned(at::from_blob(segment->data(), {segment->size()}, keep_mapped, at::kByte),
                reply.number);
}

at::Tensor Loader::pinned(const at::Tensor& bytes, std::int64_t number) const {
  if (!pins_) return bytes;
  pinscope_batch_event(traced_as_, number, PINSCOPE_PIN_BEGIN, 0);
  at::Tensor copy = bytes.pin_memory();
  pinscope_batch_event(traced_as_, number, PINSCOPE_PIN_END, 0);
  return copy;
}

}  // namespace pinscope::trainer
