// NumPy 2's rules for the type of a result.
#pragma once

#include "compute/graph.hpp"
#include "expr/types.hpp"

namespace ferry::detail::compute {

/// numpy.result_type, with each array's type passed through `widen` first.
DType common_type(const Graph& graph, const std::vector<TermId>& ids, DType (*widen)(DType) = nullptr);

/// The term as `type`, as `astype` converts. Throws for a Python integer that does not fit.
TermId cast(Graph& graph, TermId id, DType type);

/// How generated code spells `type` in an expression, where a float16 is a float that has been rounded.
std::string value_type(DType type);
/// The same, in memory.
std::string storage_type(DType type);

}  // namespace ferry::detail::compute
