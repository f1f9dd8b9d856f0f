#pragma once

#include "program/graph.hpp"

namespace ferry::detail::ops {

/// `x` at `index(dim) + distance`. The boundary is not a constant.
TermId shift_node(Graph& graph, TermId x, DimId dim, Index distance, Boundary boundary);

}  // namespace ferry::detail::ops
