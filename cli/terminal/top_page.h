// Who holds a running job's memory at this moment.
#pragma once

#include "analyzer/replay/job.h"
#include "cli/terminal/page.h"

namespace pinscope::cli {

struct TopView {
  enum By : std::uint8_t { lines, modules, workers } by = lines;
  bool is_paused = false;
  bool has_keys = false;
};

// With as much detail as fits that many rows.
std::string top_page(const Terminal& terminal, std::size_t rows, const analyzer::Job& job,
                     const TopView& top);

}  // namespace pinscope::cli
