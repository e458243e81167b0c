// An open file, read and written at offsets.
#pragma once

#include <cstdint>
#include <filesystem>

namespace pinscope::format {

// Its functions throw TraceError.
class File {
 public:
  File(std::filesystem::path path, int flags);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  // Fewer bytes only at the file's end.
  std::size_t read(std::uint64_t offset, void* out, std::size_t bytes) const;
  void write(std::uint64_t offset, const void* data, std::size_t bytes) const;
  std::uint64_t size() const;
  void resize(std::uint64_t bytes) const;

  // Where the hole at `offset` ends, if there is one.
  std::uint64_t next_data(std::uint64_t offset) const;
  // Gives the range's disk space back. It then reads as zeros.
  void punch(std::uint64_t offset, std::uint64_t bytes) const;

  // Whether some process still has it open for recording, as far as the file system can tell.
  bool has_a_writer() const;

 private:
  [[noreturn]] void fail(const char* verb) const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace pinscope::format
