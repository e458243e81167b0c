// Where a new trace goes. Nothing that is there already is lost unasked.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pinscope::cli {

// Beside the parts of a shared run: which run it is, and the lock on starting a new one.
inline constexpr std::string_view kRunKeyName = "RUN";
inline constexpr std::string_view kLockName = ".lock";
// Folders in a part, by which its launcher says how far it is.
inline constexpr std::string_view kBegunName = "BEGUN";
inline constexpr std::string_view kFinishedName = "FINISHED";

// After the script and the time, in the current folder, and not yet taken.
std::filesystem::path default_trace_path(const std::vector<std::string>& command);

// The same for all launchers with that id.
std::filesystem::path trace_path_for(const std::string& run_id);

// With its parents, and nothing in it. Throws UserError.
void create_trace_folder(const std::filesystem::path& folder);

// Leaves a trace with no streams at `folder`, or throws UserError. With `replace`, an earlier
// trace's own files are deleted; a folder that is no trace never is.
void prepare_trace_folder(const std::filesystem::path& folder, bool replace);

}  // namespace pinscope::cli
