#include "trainer/train/offload.h"

#include <ATen/SavedTensorHooks.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/engine.h>

#include <bit>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

namespace pinscope::trainer {
namespace {

// Elements of a storage.
struct Stretch {
  std::int64_t begin, length;

  bool contains(Stretch other) const {
    return begin <= other.begin && other.begin + other.length <= begin + length;
  }
};

// A view is kept as the stretch that it reaches over, so an expanded one stays small, and it comes
// back with its own strides, so results are the same to the bit.
Stretch stretch_of(const at::Tensor& tensor) {
  std::int64_t length = 1;
  for (int d = 0; d < tensor.dim(); ++d) length += (tensor.size(d) - 1) * tensor.stride(d);
  return {tensor.storage_offset(), length};
}

// A flat tensor in host memory. PyTorch rounds a pinned block up to a power of two, so it is cut
// into such pieces, and only the short last one is padded.
class HostPieces {
 public:
  HostPieces(const at::Tensor& flat, bool pinned) {
    constexpr std::size_t kMostPieces = 4;
    constexpr std::uint64_t kShortestToCut = 1 << 14;
    const auto options = flat.options().device(at::kCPU).pinned_memory(pinned);
    for (std::int64_t done = 0; done < flat.numel(); done += pieces_.back().numel()) {
      const std::uint64_t left = flat.numel() - done;
      const bool is_last = left < kShortestToCut || pieces_.size() + 1 == kMostPieces;
      const auto length = static_cast<std::int64_t>(is_last ? left : std::bit_floor(left));
      pieces_.push_back(at::empty({length}, options));
      pieces_.back().copy_(flat.narrow(0, done, length), /*non_blocking=*/pinned);
    }
  }

  at::Tensor fetch(Stretch part, c10::Device device) const {
    at::Tensor flat = at::empty({part.length}, pieces_.front().options().device(device));
    std::int64_t piece_begin = 0;
    for (const at::Tensor& piece : pieces_) {
      const std::int64_t begin = std::max(part.begin, piece_begin);
      const std::int64_t length =
          std::min(part.begin + part.length, piece_begin + piece.numel()) - begin;
      if (length > 0) {
        flat.narrow(0, begin - part.begin, length)
            .copy_(piece.narrow(0, begin - piece_begin, length), /*non_blocking=*/true);
      }
      piece_begin += piece.numel();
    }
    return flat;
  }

 private:
  std::vector<at::Tensor> pieces_;
};

struct HostCopy {
  std::shared_ptr<const HostPieces> elements;
  Stretch part;
};

// The GPU's autograd thread saves tensors too.
class HostCopies {
 public:
  HostCopies(bool pinned, const std::vector<at::Tensor>& resident) : pinned_(pinned) {
    for (const at::Tensor& tensor : resident)
      resident_.insert(tensor.storage().unsafeGetStorageImpl());
  }

  bool is_resident(const at::Tensor& tensor) const {
    return resident_.contains(tensor.storage().unsafeGetStorageImpl());
  }

  HostCopy of(const at::Tensor& tensor) {
    const Stretch wanted = stretch_of(tensor);
    if (std::optional<HostCopy> known = find(tensor, wanted)) return *known;
    const at::Tensor flat = tensor.as_strided({wanted.length}, {1}, wanted.begin);
    HostCopy copy = {std::make_shared<HostPieces>(flat, pinned_ && tensor.is_cuda()),
                     {0, wanted.length}};
    remember(tensor, copy);
    return copy;
  }

  void remember(const at::Tensor& tensor, const HostCopy& copy) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= next_sweep_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.storage.expired(); });
      next_sweep_ = 2 * entries_.size() + 64;
    }
    entries_.emplace(
        tensor.storage().unsafeGetStorageImpl(),
        Entry{tensor.storage().getWeakStorageImpl(), tensor._version(), tensor.scalar_type(),
              stretch_of(tensor), copy.elements, copy.part.begin});
  }

 private:
  struct Entry {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;  // keeps its address from being used again
    std::int64_t version;
    at::ScalarType type;
    Stretch stretch;
    std::weak_ptr<const HostPieces> elements;
    std::int64_t begin_in_elements;
  };

  std::optional<HostCopy> find(const at::Tensor& tensor, Stretch wanted) {
    const std::scoped_lock lock(mutex_);
    const auto [first, last] = entries_.equal_range(tensor.storage().unsafeGetStorageImpl());
    for (auto found = first; found != last; ++found) {
      const Entry& entry = found->second;
      const auto elements = entry.elements.lock();
      if (elements && entry.version == tensor._version() && entry.type == tensor.scalar_type() &&
          entry.stretch.contains(wanted)) {
        return HostCopy{
            elements,
            {entry.begin_in_elements + wanted.begin - entry.stretch.begin, wanted.length}};
      }
    }
    return std::nullopt;
  }

  bool pinned_;
  std::unordered_set<const c10::StorageImpl*> resident_;
  std::mutex mutex_;
  std::unordered_multimap<const c10::StorageImpl*, Entry> entries_;
  std::size_t next_sweep_ = 0;
};

class OffloadedTensor : public torch::autograd::SavedVariableHooks {
 public:
  explicit OffloadedTensor(std::shared_ptr<HostCopies> copies) : copies_(std::move(copies)) {}

  void call_pack_hook(const at::Tensor& tensor) override {
    if (tensor.numel() == 0 || tensor._is_zerotensor() || copies_->is_resident(tensor)) {
      kept_ = tensor.tensor_data();
      return;
    }
    copy_ = copies_->of(tensor);
    device_ = tensor.device();
    sizes_ = tensor.sizes().vec();
    strides_ = tensor.strides().vec();
  }

  at::Tensor call_unpack_hook() override {
    if (kept_.defined()) return kept_;
    at::Tensor tensor = copy_.elements->fetch(copy_.part, device_).as_strided(sizes_, strides_);
    // The first of two backward passes saves much of what it unpacks.
    copies_->remember(tensor, copy_);
    return tensor;
  }

 private:
  std::shared_ptr<HostCopies> copies_;
  at::Tensor kept_;
  HostCopy copy_ = {};
  c10::Device device_ = c10::kCPU;
  std::vector<std::int64_t> sizes_, strides_;
};

// LibTorch's default hooks are Python objects, so C++ has only this way in.
class OffloadingEngine : public torch::autograd::Engine {
 public:
  static OffloadingEngine& instance() {
    static OffloadingEngine engine;
    return engine;
  }

  std::unique_ptr<torch::autograd::SavedVariableHooks> get_default_saved_variable_hooks() override {
    return copies ? std::make_unique<OffloadedTensor>(copies) : nullptr;
  }

  std::shared_ptr<HostCopies> copies;  // changes only between backward passes
};

}  // namespace

Offloading::Offloading(bool pinned, const std::vector<at::Tensor>& resident) {
  torch::autograd::set_default_engine_stub(
      []() -> torch::autograd::Engine& { return OffloadingEngine::instance(); });
  at::SavedTensorDefaultHooks::lazy_initialize();
  OffloadingEngine::instance().copies = std::make_shared<HostCopies>(pinned, resident);
}

Offloading::~Offloading() { OffloadingEngine::instance().copies = nullptr; }

}  // namespace pinscope::trainer
