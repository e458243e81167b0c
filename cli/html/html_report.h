// The report as one page that needs no other file and no network.
#pragma once

#include "analyzer/timeline/opening.h"

namespace pinscope::cli {

// Under 5 MB, whatever the trace.
std::string to_html(const analyzer::Report& report, analyzer::timeline::Timeline& timeline);

}  // namespace pinscope::cli
