// The node's operands are the values. It has a `reducer`, and removes `dims`.
#include "ops/algorithms/totals.hpp"

#include "lower/lowering.hpp"

namespace ferry::detail::ops {
namespace {

Terms reduce_in_a_loop(const Site& site) {
  return site.lowering.totals(site.operands, *site.attributes.reducer, site.attributes.dims);
}

const HeavyPrimitive& reduction_primitive() {
  static const HeavyPrimitive primitive{"totals", {{.name = "a fused loop", .lower = reduce_in_a_loop}}};
  return primitive;
}

}  // namespace

std::vector<ResultType> totals_types(const Graph& graph, const Terms& values, const Reducer& reducer,
                                     const Dims& dims) {
  std::vector<ResultType> types(static_cast<std::size_t>(reducer.fields),
                                {reducer.type.value_or(graph[values[0]].type), dims});
  return types;
}

Terms reduced_fields(Graph& graph, const Terms& values, const Reducer& reducer, Dims removed) {
  std::ranges::sort(removed);
  return graph.add_node({&reduction_primitive(),
                         values,
                         {.dims = removed, .reducer = &reducer},
                         totals_types(graph, values, reducer, without(graph.dims_of(values), removed))});
}

bool is_reduction(const Graph& graph, TermId id) {
  return graph[id].form == Term::Form::kResult && graph.node_of(id).primitive == &reduction_primitive();
}

}  // namespace ferry::detail::ops
