// NumPy's operators and universal functions. Their code is in runtime/common/ferry/compute.h.
#pragma once

#include "compute/graph.hpp"

namespace ferry::detail::compute {

/// The function that an operator stands for: `add` for `+`.
std::string function_of(std::string_view symbol, bool is_unary);

Strings elementwise_names();

/// Nothing if there is no such function. Throws for operands that NumPy would refuse.
std::optional<TermId> find_elementwise(Graph& graph, const std::string& name, const std::vector<TermId>& operands);

inline TermId elementwise(Graph& graph, const std::string& name, const std::vector<TermId>& operands) {
  return find_elementwise(graph, name, operands).value();
}

}  // namespace ferry::detail::compute
