#include "analyzer/timeline/blobs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zstd.h>

#include <cstring>

namespace pinscope::analyzer::timeline {
namespace {

constexpr int kFastestCompression = 1;
constexpr std::uint64_t kLargestBlob = std::uint64_t{1} << 32;

IndexError cannot_write(const std::string& place) {
  return IndexError{fmt::format("cannot write the timeline's index in {}: {}; set TMPDIR", place,
                                std::strerror(errno))};
}

IndexError damaged_index(const std::string& place) {
  return IndexError{fmt::format("the timeline's index in {} is damaged", place)};
}

}  // namespace

std::unique_ptr<BlobFile> BlobFile::create_in(const std::filesystem::path& folder) {
  int descriptor = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    // NFS has no O_TMPFILE.
    std::string name = folder / "pinscope-XXXXXX";
    descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) throw cannot_write(folder);
    unlink(name.c_str());
  }
  return std::make_unique<BlobFile>(descriptor, 0, folder);
}

std::unique_ptr<BlobFile> BlobFile::open(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  return std::make_unique<BlobFile>(descriptor, lseek(descriptor, 0, SEEK_END), path);
}

BlobFile::BlobFile(int descriptor, std::uint64_t size, std::string place)
    : descriptor_(descriptor), size_(size), place_(std::move(place)) {}

BlobFile::~BlobFile() { close(descriptor_); }

void BlobFile::write_raw(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), size_);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw cannot_write(place_);
    size_ += written;
    bytes.remove_prefix(written);
  }
}

Extent BlobFile::append(std::string_view bytes) {
  if (bytes.empty()) return {};
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kFastestCompression);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw IndexError(ZSTD_getErrorName(size));
  const Extent extent = {size_, size};
  write_raw({packed.data(), size});
  return extent;
}

std::string BlobFile::read(const Extent& extent) const {
  if (extent.bytes == 0) return {};
  if (extent.bytes > size_) throw damaged_index(place_);
  std::string packed(extent.bytes, '\0');
  const ssize_t got = pread(descriptor_, packed.data(), packed.size(), extent.offset);
  const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (got != std::ssize(packed) || size > kLargestBlob) throw damaged_index(place_);

  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  std::string bytes(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), bytes.data(), size, packed.data(), packed.size()) != size)
    throw damaged_index(place_);
  return bytes;
}

void BlobFile::write_root(std::string_view bytes) {
  const Extent root = append(bytes);
  write_raw({reinterpret_cast<const char*>(&root), sizeof root});
}

std::string BlobFile::read_root() const {
  Extent root;
  if (size_ < sizeof root ||
      pread(descriptor_, &root, sizeof root, size_ - sizeof root) != sizeof root || root.bytes == 0)
    throw damaged_index(place_);
  return read(root);
}

bool BlobFile::keep_as(const std::filesystem::path& path) const {
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
  const std::string temporary = fmt::format("{}.{}", path.string(), getpid());
  std::error_code error;
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) != 0)
    std::filesystem::copy_file(self, temporary, error);
  if (!error) std::filesystem::rename(temporary, path, error);
  if (error) unlink(temporary.c_str());
  return !error;
}

}  // namespace pinscope::analyzer::timeline
