// Tells the report where the dry run is not exact. Each text is shown to the user as a caveat.
#pragma once

#include <string_view>

namespace pinscope::dryrun {

// Also writes a line to standard error, the first time.
void note_unsupported(std::string_view call);
void note_invented(std::string_view sentence);
void note_allowance(std::string_view sentence);

}  // namespace pinscope::dryrun
