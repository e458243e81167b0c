// Some file systems, such as those that mount object stores, have no shared mappings. The job is
// then recorded in a local folder, and its files are moved at the end.
#pragma once

#include <filesystem>

namespace pinscope::cli {

// `trace` itself if it can be recorded in.
std::filesystem::path folder_to_record_in(const std::filesystem::path& trace);

void move_streams(const std::filesystem::path& spool, const std::filesystem::path& trace);

}  // namespace pinscope::cli
