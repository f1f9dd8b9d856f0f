// Totals that run along a dim.
#pragma once

#include "lower/lowering.hpp"
#include "ops/algorithms/picking.hpp"

namespace ferry::detail::ops {

/// The total of `x` up to each position along `dim`, kept as `wide` and given as `type`. The reducer's total is one
/// value.
TermId scanned(Graph& graph, TermId x, DimId dim, const Reducer& reducer, DType wide, DType type);

/// The fields of totals over moving windows. Along each of `padded`, the values have a window's length
/// less one beyond that of `dims`, which the result has in their place. The time does not depend on that length, and
/// nothing is subtracted, so an infinity or a NaN stays in its own windows.
Terms moving_totals(Lowering& lowering, const Terms& values, const Reducer& reducer, const Dims& padded,
                    const Dims& dims);

}  // namespace ferry::detail::ops
