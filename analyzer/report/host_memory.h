// The host's memory beside its tensors.
#pragma once

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

// None if the trace has no heap, or too few samples.
std::optional<HostTrend> trend_of(const Job& job, HostId host);

// At least 1.
std::uint64_t ranks_on(const Report& report, const std::string& host);

// Five values, evenly spread over a run, of which each is well above the one before.
bool rises_steadily(const std::array<Bytes, 5>& values);

// What malloc keeps also rises at the start of a healthy job, until its blocks fit the gaps.
bool may_level_off(Bytes gained, Bytes before, double seconds);

// Whether Python took it for the code of a module, and not for the job's data.
bool is_of_an_import(const CodeTable& code, const Lifetime& block);

// "the heap 1.20 GiB, files and libraries 300.0 MiB, unexplained 12.0 MiB"
std::string in_words(const HostParts& parts);
// "It grew by 1.20 GiB over the last 38 steps, mostly in the heap."
std::string in_words(const HostTrend& trend);
// "At this rate it reaches the limit of 64.00 GiB after 1,200 more steps, or 20 min." May be empty.
std::string until_full(const Job& job, const Host& host, double bytes_a_step,
                       double seconds_a_step);

}  // namespace pinscope::analyzer
