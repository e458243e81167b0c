// The report's values in the words that the terminal, the HTML and the viewer share.
#pragma once

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

inline constexpr std::size_t kLongestPath = 44;

// Relative to where the job ran, or to site-packages.
std::string short_path(std::string_view file, const RunReport& run,
                       std::size_t longest = kLongestPath);
// "in backward of step 3"
std::string in_words(const MomentReport& moment, const RunReport& run);
// "exit 0, 12.3 s, 40 steps, PyTorch 2.11.0"
std::string facts_of(const Report& report);
// "device 0 on node7"
std::string title_of(const MemoryReport& memory, const Report& report);
// "8, each with a device peak of 1.2 GiB"
std::string in_words(const RanksReport& ranks, const Report& report);
// "rank 3 on node7"
std::string title_of(const RankPeak& peak, const Report& report);
// "nvidia-smi would show 9.1 GiB: ...". Empty if nothing is known.
std::string in_words(const OutsideReport& outside);
// A sentence for each kind that is large enough to matter.
std::vector<std::string> in_words(const HeldBackReport& held, const RunReport& run);
std::string_view name_of(format::FileAction action);
// "Scans at train.py:54 on rank 1"
std::string title_of(const LoaderReport& loader, const RunReport& run,
                     std::size_t longest = kLongestPath);
// "4 workers x 2 slots, 16 batches, the loop waited 9% of its time"
std::string facts_of(const LoaderReport& loader);
// "34.9 MiB in 64.0 MiB", with the pinned blocks that it took.
std::string in_words(const BatchPeaks& peaks);

}  // namespace pinscope::analyzer
