// Every system call that the job is stopped at, and what is done with it.
#pragma once

#include "sandbox/resolver.h"

namespace pinscope::sandbox {

// Where a folder's listing has got to among the names that only the job's view has.
using Cursors = std::map<std::pair<pid_t, int>, std::string>;  // by process and descriptor

struct View {
  explicit View(Folders folders) : overlay(std::move(folders)) {}

  Overlay overlay;
  Resolver resolver{overlay};
  Cursors cursors;
};

inline constexpr int kNone = -1;

// The places of a path among a call's arguments, and of the descriptor that it starts from.
struct PathArgument {
  int path = kNone;
  int folder = kNone;
};

enum class Links : std::uint8_t { followed, not_followed };

// The kernel stops the job only if this holds of one argument's lower half.
struct Condition {
  enum Test : std::uint8_t { always, has_bits, lacks_bits, at_least } test = always;
  int place = 0;
  std::uint32_t value = 0;
};

struct Call;
struct SystemCall {
  long number;
  void (*handle)(const Call&);
  PathArgument first = {};
  Links links = Links::followed;
  int flags = kNone;  // the place of its AT_ or O_ flags
  PathArgument second = {};
  Condition condition = {};
};

struct Call {
  View& view;
  Tracee& tracee;
  const SystemCall& kind;

  int flags() const { return kind.flags != kNone ? tracee.int_argument(kind.flags) : 0; }
  bool follows_links() const;
  // None for an empty or null path, which stands for the descriptor, and for an unreadable one,
  // for which the call has been failed.
  std::optional<Resolved> resolve(PathArgument argument, bool follows_link, Intent intent) const;
  // Whether the change is the job's to make for real.
  bool may_change(const Resolved& file) const;
  // 0, or the errno that making or removing this name would really get.
  int check_folder_of(const Resolved& file) const;
  // Sends the call to the backing, if the kernel would not get there by itself.
  void lead_to(PathArgument argument, const Resolved& file) const;
};

std::span<const SystemCall> stopped_calls();
// Those that could get around the view. They fail, as on a kernel that lacks them.
std::span<const long> refused_calls();
inline constexpr long kLastKnownCall = 462;

void handle_call(View& view, Tracee& tracee);

// file_calls.cpp
void read_only(const Call& call);
void get_status(const Call& call);
void read_link(const Call& call);
void get_working_folder(const Call& call);
void open_file(const Call& call);
void truncate_file(const Call& call);
void change_metadata(const Call& call);
void map_file(const Call& call);

// name_calls.cpp
void create_name(const Call& call);
void link_name(const Call& call);
void remove_name(const Call& call);
void rename_name(const Call& call);
void use_socket_name(const Call& call);

// programs.cpp
void start_program(const Call& call);

// listings.cpp
void list_folder(const Call& call);

// sparse_writes.cpp
inline constexpr std::uint32_t kLargeWrite = 64 << 10;
void write_sparsely(const Call& call);
void allocate_sparsely(const Call& call);
void copy_sparsely(const Call& call);

}  // namespace pinscope::sandbox
