// Who held the memory when it ran out, and why what was free was no use.
#pragma once

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

// Whether the process made no more steps after it.
bool is_fatal(const Job& job, const Failure& failure);

// For the last request that failed or, failing that, the moment before a kill for memory.
std::optional<PostMortem> post_mortem_of(const Job& job);

// The cached blocks of one process's device `account`, as a request on `stream` found them.
FreeBlocks free_blocks_at(const Job& job, AccountId account, Tick tick, Bytes requested,
                          std::uint64_t stream);

// A clause, such as "136 MiB lies in pieces between live tensors".
std::string why_unusable(const FreeBlocks& free);

}  // namespace pinscope::analyzer
