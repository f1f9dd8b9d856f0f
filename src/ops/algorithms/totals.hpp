// The nodes of reductions. Each has a result for each field of its reducer's total.
#pragma once

#include "program/graph.hpp"

namespace ferry::detail::ops {

/// The totals over `removed`.
Terms reduced_fields(Graph& graph, const Terms& values, const Reducer& reducer, Dims removed);
/// Their first field.
inline TermId reduced(Graph& graph, const Terms& values, const Reducer& reducer, const Dims& removed) {
  return reduced_fields(graph, values, reducer, removed)[0];
}
/// Whether the term is from one of those two. Its node's operands are then the values.
bool is_reduction(const Graph& graph, TermId id);

/// The first field of totals by groups. `labels` are the values' positions along `group`, and one outside it leaves its
/// value out.
TermId grouped(Graph& graph, Terms values, const Reducer& reducer, const Dims& removed, TermId labels, DimId group);

/// The results of a node that gives totals with `dims`.
std::vector<ResultType> totals_types(const Graph& graph, const Terms& values, const Reducer& reducer, const Dims& dims);

}  // namespace ferry::detail::ops
