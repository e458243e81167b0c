#include "format/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "format/trace_error.h"

namespace pinscope::format {

File::File(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail(flags == O_RDONLY ? "read" : "write");
}

File::~File() { close(descriptor_); }

void File::fail(const char* verb) const {
  throw TraceError(fmt::format("cannot {} {}: {}", verb, path_.string(), std::strerror(errno)));
}

std::size_t File::read(std::uint64_t offset, void* out, std::size_t bytes) const {
  std::size_t done = 0;
  while (done < bytes) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(out) + done, bytes - done,
                              static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail("read");
    if (got > 0) done += got;
  }
  return done;
}

void File::write(std::uint64_t offset, const void* data, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done,
                               static_cast<off_t>(offset + done));
    if (put < 0 && errno != EINTR) fail("write");
    if (put > 0) done += put;
  }
}

std::uint64_t File::size() const {
  const off_t end = lseek(descriptor_, 0, SEEK_END);
  if (end < 0) fail("read");
  return end;
}

// A network file system may tell of a failed write only when a descriptor is closed.
void File::resize(std::uint64_t bytes) const {
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0 || close(dup(descriptor_)) != 0)
    fail("write");
}

std::uint64_t File::next_data(std::uint64_t offset) const {
  const off_t found = lseek(descriptor_, static_cast<off_t>(offset), SEEK_DATA);
  return found >= 0 ? found : errno == ENXIO ? size() : offset;
}

void File::punch(std::uint64_t offset, std::uint64_t bytes) const {
  if (fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                static_cast<off_t>(bytes)) != 0) {
    fail("free a part of");
  }
}

bool File::has_a_writer() const {
  return flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace pinscope::format
