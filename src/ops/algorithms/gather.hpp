#pragma once

#include "ops/algorithms/picking.hpp"

namespace ferry::detail::ops {

Dims picked_dims(const Positions& positions);
/// `dims`, with those of each position in the place of the dim that it indexes.
Dims dims_after(const Graph& graph, const Dims& dims, const Positions& positions);

/// `x` at those of the positions that index its dims, none of which is empty. The boundary is not a constant.
TermId gather_node(Graph& graph, TermId x, Positions positions, Boundary boundary);

}  // namespace ferry::detail::ops
