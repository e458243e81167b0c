#include "dryrun/model/notes.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <set>
#include <string>

#include "dryrun/model/guarded.h"

namespace pinscope::dryrun {
namespace {

struct WrittenNotes {
  std::set<std::string> lines;
};

// One write, so that the lines of several processes do not mix. A lost note must not stop the job.
void write_line(int file, const std::string& line) {
  [[maybe_unused]] const auto written = write(file, line.data(), line.size());
}

// Returns whether the note is new to this process.
bool note(std::string_view kind, std::string_view sentence) {
  const std::string line = std::string(kind).append("\t").append(sentence).append("\n");
  if (!Guarded<WrittenNotes>()->lines.insert(line).second) return false;
  const char* path = std::getenv("PINSCOPE_DRY_RUN_NOTES");
  if (path == nullptr) return true;
  if (const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666); file >= 0) {
    write_line(file, line);
    close(file);
  }
  return true;
}

}  // namespace

void note_unsupported(std::string_view call) {
  const std::string name(call);
  if (note("unsupported", name + " is not supported by the dry run, so the call failed.")) {
    write_line(STDERR_FILENO, "pinscope: dry run: " + name + " is not supported\n");
  }
}

void note_invented(std::string_view sentence) { note("invented", sentence); }

void note_allowance(std::string_view sentence) { note("allowance", sentence); }

}  // namespace pinscope::dryrun
