// Loaders and their batches, whose events are in several processes.

#include "analyzer/thinning/follower.h"

namespace pinscope::analyzer::thinning {

LoaderTrail* Follower::loader_of(std::uint32_t handle) {
  StreamTrail* owner = stream_;
  if (const auto known = owners_.find(owner->pid);
      known != owners_.end() && !owner->loaders.contains(handle)) {
    owner = &streams_[known->second.first];
    handle = known->second.second;
  }
  const auto loader = owner->loaders.find(handle);
  return loader != owner->loaders.end() ? &loader->second : nullptr;
}

void Follower::on(const format::LoaderOpen& open) {
  LoaderTrail& loader = stream_->loaders[open.handle] = {lives_.begin(), open.identity};
  // The first tells of the loader, whose omitted batches are counted.
  if (stream_->identities.insert(open.identity).second) {
    lives_.need(stream_->process, loader.life);
  } else {
    lives_.need(loader.life, stream_->process);
  }
}

void Follower::on(const format::LoaderSource& source) {
  if (const LoaderTrail* loader = loader_of(source.handle)) lives_.add(loader->life);
}

void Follower::on(const format::LoaderWorker& worker) {
  owners_[worker.pid] = {lives_.event.stream, worker.handle};
  const LoaderTrail* loader = loader_of(worker.handle);
  LifeRef& process = processes_[worker.pid];
  if (!process) process = std::make_shared<Life>();
  lives_.add(process);
  if (loader != nullptr) lives_.need(process, loader->life);
  if (lives_.is_in_window) lives_.keep(process);
}

void Follower::on(const format::LoaderEvent& event) {
  const auto entry = stream_->loaders.find(event.handle);
  if (entry == stream_->loaders.end()) return;
  LoaderTrail& loader = entry->second;
  lives_.add(std::exchange(loader.wait, nullptr));
  if (event.action == format::LoaderAction::wait_begin) loader.wait = lives_.begin();
  if (event.action != format::LoaderAction::close) return;
  lives_.add(loader.life);
  stream_->loaders.erase(entry);
}

void Follower::on(const format::BatchEvent& event) {
  using format::BatchStage;
  const BatchStage stage = event.stage;
  const bool starts_loading = stage == BatchStage::fetch_begin || stage == BatchStage::send ||
                              stage == BatchStage::pin_begin;
  const bool ends_loading = stage == BatchStage::fetch_end || stage == BatchStage::pin_end;
  if (ends_loading) lives_.add(std::exchange(thread_->batch, nullptr));
  LoaderTrail* loader = loader_of(event.handle);
  if (loader == nullptr) {
    if (starts_loading) thread_->batch = lives_.begin();
    return;
  }
  if (ends_loading && !loader->batches.contains(event.batch)) return;
  LifeRef& batch = loader->batches[event.batch];
  if (!batch || stage == BatchStage::dispatch) batch = lives_.begin();
  lives_.add(batch);
  lives_.need(batch, loader->life);
  lives_.need(batch, stream_->process);
  if (starts_loading) thread_->batch = batch;
  if (stage == BatchStage::hand_over)
    count_unless_it_stays(batch, format::Omission::batches, loader->identity);
  if (stage == BatchStage::hand_over || stage == BatchStage::drop)
    loader->batches.erase(event.batch);
}

}  // namespace pinscope::analyzer::thinning
