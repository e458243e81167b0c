// Turns a job's ids into the report's words.
#pragma once

#include <map>

#include "analyzer/report/report.h"

namespace pinscope::analyzer {

std::optional<SourceLocation> describe(const Job& job, SiteId site);
MomentReport describe(const Job& job, const Moment& moment);

// Largest first, and by name among equals, so that the same job gives the same order.
std::vector<NamedBytes> ranked(const Job& job, const std::map<ModuleId, Bytes>& by_module);
std::vector<NamedBytes> ranked(const Job& job, const std::map<TextId, Bytes>& by_name);

MemoryReport describe(const Job& job, const Memory& memory, const Account& account);

// Of a job that is being replayed: for each of its memories, with "peaks" that are of this moment.
std::vector<MemoryReport> describe_present(const Job& job);

// Indexed by process.
std::vector<ProcessKind> kinds_of_processes(const Job& job);
std::optional<std::uint32_t> rank_of(const Job& job, const Process& process);

}  // namespace pinscope::analyzer
