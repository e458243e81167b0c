// What a dry run downloads is kept apart from the real caches, for later dry runs alone.
// It lies in Folders::kept, under the path that the job gave it.
#pragma once

#include "sandbox/overlay.h"

namespace pinscope::sandbox {

// Where the user's environment has PyTorch, Hugging Face and others put their downloads.
std::vector<std::string> hub_folders();
std::vector<std::string> cache_folders();

void show_kept_downloads(Overlay& overlay);

// The overlay is of no more use afterwards.
void keep_downloads(const Overlay& overlay);

}  // namespace pinscope::sandbox
