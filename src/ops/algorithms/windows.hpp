// Each element's window, for work that needs all of it together.
#pragma once

#include "lower/lowering.hpp"
#include "ops/algorithms/picking.hpp"

namespace ferry::detail::ops {

/// Whether `unfolded` is better than `neighbourhood`, for the node's first operand along its `dims`.
bool suits_unfolding(const Site& site, const Dims& box);

/// The same values as `neighbourhood`. Each tile makes its own from a padded view of `x`, so they are never stored.
TermId unfolded(Graph& graph, TermId x, const Dims& dims, const Shape& first, const Dims& box, const Edges& edges);

}  // namespace ferry::detail::ops
