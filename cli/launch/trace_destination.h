// Where a new trace goes. Nothing that is there already is lost unasked.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pinscope::cli {

// After the script and the time, in the current folder, and not yet taken.
std::filesystem::path default_trace_path(const std::vector<std::string>& command);

// Leaves a trace with no streams at `folder`, or throws UserError. With `replace`, an earlier
// trace's own files are deleted; a folder that is no trace never is.
void prepare_trace_folder(const std::filesystem::path& folder, bool replace);

}  // namespace pinscope::cli
