// From an expression's syntax to typed terms.
#pragma once

#include <functional>

#include "compute/graph.hpp"

namespace ferry::detail::compute {

/// A function that a library computes. It takes so many arrays, and then so many dims.
struct LibraryFunction {
  std::string name;
  std::string usage;
  std::size_t arrays;
  std::size_t dims;
  std::function<TermId(Graph&, const std::vector<TermId>&, const Dims&)> translate;
};

/// `assigned` holds the value of each array that an earlier statement of the run has set.
TermId translate(Graph& graph, const Expr& expr, const std::map<ArrayId, TermId>& assigned,
                 const std::vector<LibraryFunction>& library);

}  // namespace ferry::detail::compute
