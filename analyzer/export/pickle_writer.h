// Writes plain data as a pickle of protocol 2.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace pinscope::analyzer {

class PickleWriter {
 public:
  // Between these come a dict's keys and values in turn, or a list's items.
  void begin_dict();
  void end_dict();
  void begin_list();
  void end_list();

  // Bytes that are not UTF-8 are replaced.
  void put(std::string_view text);
  void put(std::uint64_t number);
  void put_flag(bool flag);

  template <class Value>
  void field(std::string_view key, const Value& value) {
    put(key);
    put(value);
  }

  // Gives the value that was just written a number, by which it can be written again.
  std::uint32_t remember();
  void put_again(std::uint32_t number);

  std::string finish() && { return std::move(bytes_) + '.'; }

 private:
  void begin_value();
  void put_little_endian(std::uint64_t number, int bytes);

  std::string bytes_ = "\x80\x02";
  std::vector<std::optional<int>> open_;  // for a list, its items since the last mark
  std::uint32_t remembered_ = 0;
  std::map<std::string, std::uint32_t, std::less<>> texts_;
};

}  // namespace pinscope::analyzer
