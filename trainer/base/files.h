#pragma once

#include <unistd.h>

#include <string>
#include <utility>

namespace pinscope::trainer {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// These throw InputError, with the path and the system's reason.
Descriptor open_to_read(const std::string& path);
std::string read_whole(const std::string& path);
void make_folder_of(const std::string& path);

// Throws Failure.
void write_all(int descriptor, std::string_view bytes, const std::string& path);

// Until `commit`, the path keeps what it had, whatever happens to the process or the machine.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  ~AtomicFile();

  void write(std::string_view bytes) { write_all(file_.get(), bytes, path_); }
  void commit();

 private:
  std::string path_;
  std::string draft_;
  Descriptor file_;
};

}  // namespace pinscope::trainer
