// sort, argsort, searchsorted, and the positions of extremes.
#include "ops/algorithms/picking.hpp"
#include "ops/algorithms/sorting.hpp"
#include "ops/algorithms/totals.hpp"
#include "ops/checks.hpp"
#include "ops/shared_code.hpp"

namespace ferry::detail::ops {
namespace {

// The greatest key, and of those the greatest tag.
// clang-format off
FERRY_REDUCER(Greatest,
  struct Total { uint64_t key, tag; };
  static Total of(uint64_t key, uint64_t tag) { return {key, tag}; }
  static Total merge(Total a, Total b) {
    const bool is_a = (a.key > b.key) | ((a.key == b.key) & (a.tag > b.tag));
    return {is_a ? a.key : b.key, is_a ? a.tag : b.tag};
  }
);
// clang-format on

std::pair<Value, DimId> line_of(const OpCall& call) {
  const auto [x, dim] = call.along_one_dim();
  require_real(call.graph, x, call.operation.name);
  return {{call.graph, x}, dim};
}

// A tag is the complement of the index, so the first wins, and the total of nothing gives -1.
TermId place_of_extreme(const OpCall& call, bool is_least, bool skips_nans) {
  static const Reducer greatest = reducer_from<Greatest>("position", DType::kUint64);
  const auto [x, dim] = line_of(call);
  Graph& graph = call.graph;
  const std::string& name = call.operation.name;
  if (graph.size_of({dim}) == 0)
    fail("there is no {} of nothing, and {} is empty", name, graph.program().names_of({dim}));
  Value key = (is_least ? ~key_for_ties(x) : key_for_ties(x)).as(DType::kUint64);
  Value tag = (~index_along(graph, dim)).as(DType::kUint64);
  if (is_inexact(x.type())) {
    key = x.call("isnan").choose(skips_nans ? Integer{0} : Integer{UINT64_MAX}, key);
    if (skips_nans) tag = x.call("isnan").choose(0, tag);
  }
  const Value found(graph, reduced_fields(graph, {key, tag}, greatest, {dim})[1]);
  const Value place = ~found.as(DType::kInt64);
  const Operand* all_nan = call.keyword("all_nan");
  if (all_nan != nullptr && call.choice(*all_nan, {"mark", "fail"}) == 1 && is_inexact(x.type()))
    require_none(place < 0, fmt::format("{} has met a slice that is all NaN; fill such slices first", name));
  return graph.reordered(place, without(x.dims(), {dim}));
}

TermId sort(const OpCall& call) {
  const auto [x, dim] = line_of(call);
  Graph& graph = call.graph;
  if (graph.size_of(x.dims()) == 0) return x;
  return graph.reordered(value_of({graph, sorted(graph, key_of(x), {dim}, dim)}, x.type()), x.dims());
}

TermId argsort(const OpCall& call) {
  const auto [x, dim] = line_of(call);
  Graph& graph = call.graph;
  if (graph.size_of(x.dims()) == 0) return graph.broadcast(graph.index(dim), x.dims());
  return graph.reordered(sorted_pairs(graph, key_for_ties(x), graph.index(dim), {dim}, dim).items, x.dims());
}

TermId searchsorted(const OpCall& call) {
  call.expect(2, 2);
  Graph& graph = call.graph;
  const Value edges(graph, call.array(call.operands[0]));
  const Value x(graph, call.array(call.operands[1]));
  if (edges.dims().size() != 1)
    call.operands[0].refuse(
        fmt::format("the edges have one dim, not {}; they come first", graph.program().names_of(edges.dims())));
  const DType type = promote(edges.type(), x.type());
  require_real(graph, x.as(type), "searchsorted");
  const Operand* side = call.keyword("side");
  return rank_among(key_for_ties(edges.as(type)), edges.dims()[0], key_for_ties(x.as(type)),
                    side != nullptr && call.choice(*side, {"left", "right"}) == 1);
}

}  // namespace

void add_order(Registry& registry) {
  for (const bool is_least : {true, false}) {
    const std::string name = is_least ? "argmin" : "argmax";
    const auto place = [=](bool skips_nans) {
      return [=](const OpCall& call) { return place_of_extreme(call, is_least, skips_nans); };
    };
    registry.push_back({name, name + "(x, DIM)", place(false)});
    registry.push_back({"nan" + name, "nan" + name + "(x, DIM, all_nan=\"mark\")", place(true), false, {"all_nan"}});
  }
  registry.push_back({"sort", "sort(x, DIM)", sort});
  registry.push_back({"argsort", "argsort(x, DIM)", argsort});
  registry.push_back({"searchsorted", "searchsorted(edges, x, side=\"left\")", searchsorted, false, {"side"}});
}

}  // namespace ferry::detail::ops
