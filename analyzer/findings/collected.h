#pragma once

#include <set>

#include "analyzer/findings/case.h"

namespace pinscope::analyzer {

// Whether only the cycle collector freed it, and not because the whole program was ending.
class Collected {
 public:
  explicit Collected(const Case& evidence);
  bool operator()(const Life& life) const;

 private:
  std::map<ProcessId, Position> ending_from_;
  std::set<StackId> collected_earlier_;
};

}  // namespace pinscope::analyzer
