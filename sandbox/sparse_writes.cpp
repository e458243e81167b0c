// A dry run's checkpoint is all zeros, and can be larger than the disk. So large writes to scratch
// files are made here, with holes in place of the zeros.

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "format/file.h"
#include "format/trace_error.h"
#include "sandbox/system_calls.h"

namespace pinscope::sandbox {
namespace {

bool is_a_scratch_file(const Call& call, int descriptor) {
  const Overlay& overlay = call.view.overlay;
  const std::string backing = call.tracee.target_of(descriptor);
  Status status = {};
  // Shared memory is left as it is, as its pages are what is being measured.
  return overlay.is_scratch(backing) &&
         (!is_within(backing, overlay.folders().shm_scratch) ||
          overlay.folders().shm_scratch == overlay.folders().scratch) &&
         stat(call.tracee.link_to(descriptor).c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::vector<iovec> buffers_of(const Call& call) {
  const Tracee& tracee = call.tracee;
  if (call.kind.number != SYS_writev)
    return {{reinterpret_cast<void*>(tracee.argument(1)), tracee.argument(2)}};
  std::vector<iovec> buffers(tracee.argument(2) <= IOV_MAX ? tracee.argument(2) : 0);
  if (!tracee.read(tracee.argument(1), buffers.data(), buffers.size() * sizeof(iovec))) return {};
  return buffers;
}

// Returns where the buffers end in the file, or nothing if one cannot be read.
std::optional<std::uint64_t> copy_to(const format::File& file, std::uint64_t offset,
                                     const Tracee& tracee, const std::vector<iovec>& buffers) {
  const std::uint64_t size = file.size();
  std::vector<char> piece(kLargeWrite);
  for (const iovec& buffer : buffers) {
    for (std::size_t done = 0, bytes = 0; done < buffer.iov_len; done += bytes, offset += bytes) {
      bytes = std::min(piece.size(), buffer.iov_len - done);
      if (!tracee.read(reinterpret_cast<std::uint64_t>(buffer.iov_base) + done, piece.data(),
                       bytes))
        return std::nullopt;
      const bool is_zero =
          piece[0] == 0 && std::memcmp(piece.data(), piece.data() + 1, bytes - 1) == 0;
      if (!is_zero) {
        file.write(offset, piece.data(), bytes);
      } else if (offset < size) {
        file.punch(offset, bytes);
      }
    }
  }
  if (file.size() < offset) file.resize(offset);
  return offset;
}

}  // namespace

void write_sparsely(const Call& call) {
  Tracee& tracee = call.tracee;
  const int descriptor = tracee.int_argument(0);
  const std::vector<iovec> buffers = buffers_of(call);
  std::size_t bytes = 0;
  for (const iovec& buffer : buffers) bytes += buffer.iov_len;
  if (bytes < kLargeWrite || !is_a_scratch_file(call, descriptor)) return;
  const std::optional<OpenFile> open = tracee.open_file(descriptor);
  // Only the kernel can append as one act, beside other writers.
  if (!open || (open->flags & O_ACCMODE) == O_RDONLY || (open->flags & O_APPEND) != 0) return;
  const bool has_offset = call.kind.number == SYS_pwrite64;
  try {
    const format::File file(tracee.link_to(descriptor), O_WRONLY);
    const std::optional<std::uint64_t> end =
        copy_to(file, has_offset ? tracee.argument(3) : open->position, tracee, buffers);
    if (!end) return;
    if (has_offset) return tracee.answer(static_cast<long>(bytes));
    tracee.set_call(SYS_lseek);
    tracee.set_argument(1, *end);
    tracee.set_argument(2, SEEK_SET);
    tracee.when_done([bytes](const Tracee&, long result) {
      return result < 0 ? result : static_cast<long>(bytes);
    });
  } catch (const format::TraceError&) {
    return;  // the job's own call then writes the same bytes, or gets the error
  }
}

void allocate_sparsely(const Call& call) {
  Tracee& tracee = call.tracee;
  Status status = {};
  if (tracee.int_argument(1) != 0 || !is_a_scratch_file(call, tracee.int_argument(0)) ||
      stat(tracee.link_to(tracee.int_argument(0)).c_str(), &status) != 0) {
    return;
  }
  const std::uint64_t end = tracee.argument(2) + tracee.argument(3);
  if (end <= static_cast<std::uint64_t>(status.st_size)) return tracee.answer(0);
  tracee.set_call(SYS_ftruncate);
  tracee.set_argument(1, end);
}

// These would fill in the holes. Whoever uses them is ready to read and write instead, as not every
// file system has them.
void copy_sparsely(const Call& call) {
  const bool is_sendfile = call.kind.number == SYS_sendfile;
  const int from = call.tracee.int_argument(is_sendfile ? 1 : 0);
  const int to = call.tracee.int_argument(is_sendfile ? 0 : 2);
  Status status = {};
  if (is_a_scratch_file(call, to) && stat(call.tracee.link_to(from).c_str(), &status) == 0 &&
      status.st_blocks * S_BLKSIZE + kLargeWrite < status.st_size) {
    call.tracee.fail(is_sendfile ? EINVAL : EXDEV);
  }
}

}  // namespace pinscope::sandbox
