// The line that makes a tensor is often not the one that keeps it. This finds the second kind.
#pragma once

#include <set>
#include <span>

#include "analyzer/code/code_table.h"

namespace pinscope::analyzer {

inline constexpr std::string_view kHooks = "_hooks";
inline constexpr std::string_view kCache = "lru_cache";

// Those on a keeper's path, outermost first: "losses" for a variable, ".preds" for an attribute,
// and a name that ends in kHooks, or kCache.
std::vector<std::string> containers_on(std::string_view path);

// The statements of one Python file that put something into one of the containers.
std::vector<Insertion> insertions_in(TextId file, std::span<const std::string> lines,
                                     const std::set<std::string>& containers);

// Those that can have put a tensor on that path. A container that many lines fill has none.
std::vector<Insertion> insertions_for(const CodeTable& code, const Keeper& keeper);

}  // namespace pinscope::analyzer
