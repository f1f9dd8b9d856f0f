// Picking from arrays that a tile cannot hold enough of.
#pragma once

#include "lower/lowering.hpp"
#include "ops/algorithms/picking.hpp"

namespace ferry::detail::ops {

/// A tile that is no longer than this along its slowest dim is of a usual size.
inline constexpr Index kSmallSlab = Index{1} << 18U;

/// Arrays that are in memory whole have no passes, and so no views.
inline bool has_views(const Site& site) { return !site.machine.budget.is_unlimited(); }

/// The position `start + step * i`, where `i` counts through `dims` in C order. There are at most two.
struct Stride {
  Index start = 0;
  Index step = 0;
  Dims dims;
};

/// What `position` is, if it has that form.
std::optional<Stride> stride_of(const Graph& graph, TermId position);

/// A view of an array along one of its dims, which the stride's dims replace.
ArrayId strided_view(Lowering& lowering, ArrayId base, DimId dim, const Stride& stride, Boundary boundary);

/// A view of an array at any positions, which are all within range.
ArrayId gathered_view(Lowering& lowering, ArrayId base, const Positions& positions);

}  // namespace ferry::detail::ops
