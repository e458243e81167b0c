#pragma once

namespace pinscope::analyzer {

// A visitor for std::visit, made of lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace pinscope::analyzer
