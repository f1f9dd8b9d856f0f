// Searching sorted keys. The node's operands are the keys, which are in order along `dims`, and the keys to look for.
// Its one number says whether equal keys count.
#include "ops/algorithms/picking.hpp"
#include "ops/algorithms/sorting.hpp"

namespace ferry::detail::ops {
namespace {

// It has no branches.
Terms binary_search(const Site& site) {
  Graph& graph = site.graph;
  const TermId table = site.lowering.materialised(site.operands[0]);
  const Value key(graph, site.operands[1]);
  const DimId dim = site.attributes.dims[0];
  const bool or_equal = site.attributes.numbers[0] != 0;
  Value rank = int64_value(graph, 0);
  for (Index left = graph.size_of({dim}); left > 0; left /= 2) {
    const Index step = (left + 1) / 2;
    const Value other(graph, picked(graph, table, {{dim, rank + (step - 1)}}));
    rank = (or_equal ? other <= key : other < key).choose(rank + step, rank);
  }
  return {rank};
}

}  // namespace

Value rank_among(const Value& keys, DimId dim, const Value& key, bool or_equal) {
  static const HeavyPrimitive search{.name = "search",
                                     .implementations = {{.name = "bisection", .lower = binary_search}},
                                     .bounds = [](const Graph& graph, const HeavyNode& node, auto /*operands*/) {
                                       return std::optional(Bounds{0, graph.size_of(node.attributes.dims)});
                                     }};
  Graph& graph = keys.graph();
  graph.program().dims[dim].has_fixed_size = true;
  return {graph, graph.add_node({&search,
                                 {keys, key},
                                 {.dims = {dim}, .numbers = {or_equal ? 1 : 0}},
                                 {{DType::kInt64, joined(key.dims(), without(keys.dims(), {dim}))}}})[0]};
}

}  // namespace ferry::detail::ops
