#include "trainer/base/files.h"

#include <fcntl.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "trainer/base/error.h"

namespace pinscope::trainer {

Descriptor open_to_read(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw InputError("cannot read {}: {}", path, std::strerror(errno));
  if (std::filesystem::is_directory(path)) throw InputError("{} is a folder, not a file", path);
  return file;
}

std::string read_whole(const std::string& path) {
  const Descriptor file = open_to_read(path);
  std::string text;
  std::array<char, 1 << 16> piece{};
  while (const ssize_t bytes = TEMP_FAILURE_RETRY(read(file.get(), piece.data(), piece.size()))) {
    if (bytes < 0) throw InputError("cannot read {}: {}", path, std::strerror(errno));
    text.append(piece.data(), bytes);
  }
  return text;
}

void make_folder_of(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) throw InputError("cannot make the folder {}: {}", folder.string(), error.message());
}

void write_all(int descriptor, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) throw Failure("cannot write {}: {}", path, std::strerror(errno));
    bytes.remove_prefix(written);
  }
}

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)), draft_(fmt::format("{}.{}.part", path_, getpid())) {
  std::error_code ignored;
  const std::filesystem::file_status there = std::filesystem::status(path_, ignored);
  if (exists(there) && !is_regular_file(there)) {
    throw InputError("cannot write {}: it is not a plain file", path_);
  }
  make_folder_of(path_);
  file_ = Descriptor(open(draft_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file_.get() < 0) throw InputError("cannot write {}: {}", path_, std::strerror(errno));
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void AtomicFile::commit() {
  if (fsync(file_.get()) != 0 || rename(draft_.c_str(), path_.c_str()) != 0) {
    throw Failure("cannot write {}: {}", path_, std::strerror(errno));
  }
  draft_.clear();
}

}  // namespace pinscope::trainer
