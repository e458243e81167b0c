// The index's file: compressed pieces that are written once and read in any order.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

namespace pinscope::analyzer::timeline {

// The index could not be written or read. The trace itself is whole.
class IndexError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;  // 0 for a piece that was never written
};

// It is read with pread, not mapped, so that a process's memory does not follow the file's size.
class BlobFile {
 public:
  // It has no name, and so goes with the process, until keep_as() gives it one.
  static std::unique_ptr<BlobFile> create_in(const std::filesystem::path& folder);
  // Null if there is no such file.
  static std::unique_ptr<BlobFile> open(const std::filesystem::path& path);

  BlobFile(int descriptor, std::uint64_t size, std::string place);
  ~BlobFile();
  BlobFile(const BlobFile&) = delete;
  BlobFile& operator=(const BlobFile&) = delete;

  Extent append(std::string_view bytes);
  std::string read(const Extent& extent) const;

  // The piece that leads to all the others.
  void write_root(std::string_view bytes);
  std::string read_root() const;

  // False if the file system cannot name it.
  bool keep_as(const std::filesystem::path& path) const;
  std::uint64_t size() const { return size_; }

 private:
  void write_raw(std::string_view bytes);

  int descriptor_;
  std::uint64_t size_;
  std::string place_;
};

// Numbers as LEB128. Differences are zigzagged, so that small ones of either sign are short.
class Packer {
 public:
  void put(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
  }
  void put_change(std::uint64_t value, std::uint64_t from) {
    const auto change = static_cast<std::int64_t>(value - from);
    put((static_cast<std::uint64_t>(change) << 1) ^ static_cast<std::uint64_t>(change >> 63));
  }
  std::string& bytes() { return bytes_; }

 private:
  std::string bytes_;
};

class Unpacker {
 public:
  explicit Unpacker(std::string bytes) : bytes_(std::move(bytes)) {}

  bool has_more() const { return at_ < bytes_.size(); }
  std::uint64_t get() {
    std::uint64_t value = 0;
    for (int shift = 0; has_more() && shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(bytes_[at_++]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }
  template <class Value>
  void get(Value& value) {
    value = static_cast<Value>(get());
  }
  std::uint64_t get_change(std::uint64_t from) {
    const std::uint64_t coded = get();
    return from + ((coded >> 1) ^ (0 - (coded & 1)));
  }

 private:
  std::string bytes_;
  std::size_t at_ = 0;
};

}  // namespace pinscope::analyzer::timeline
