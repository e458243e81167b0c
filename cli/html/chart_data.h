// What page.js draws.
#pragma once

#include "analyzer/timeline/timeline.h"

namespace pinscope::cli {

// The fullest few of each space, and those that findings point to.
std::vector<analyzer::timeline::TrackId> charted_tracks(const analyzer::timeline::Catalog& catalog);

// JSON of at most about that size, with no '<' in it. It is finest around the peak and the
// findings.
std::string chart_data(analyzer::timeline::Timeline& timeline, std::size_t most_bytes);

}  // namespace pinscope::cli
