// NumPy 2's rules for the type of a result, and for converting to it.
#pragma once

#include "core/promotion.hpp"
#include "program/graph.hpp"

namespace ferry::detail::ops {

/// numpy.result_type, with each array's type passed through `widen` first.
DType common_type(const Graph& graph, const std::vector<TermId>& ids, DType (*widen)(DType) = nullptr);

/// The term as `type`, as `astype` converts. Throws for a Python integer that does not fit.
TermId cast(Graph& graph, TermId id, DType type);

/// The value as an array holds it: cast, and transposed or broadcast. Throws if it has a dim that the array lacks.
TermId as_array(Graph& graph, TermId value, ArrayId id);

/// A Python number: a bool, an integer or a float.
TermId python_number(Graph& graph, const Number& number, bool literal = true, bool is_truth = false);
/// A Python complex number, from two float64.
TermId python_complex(Graph& graph, TermId real, TermId imaginary);

}  // namespace ferry::detail::ops
