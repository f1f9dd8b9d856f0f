// Selecting by rank, without sorting where that is quicker.
#include <bit>
#include "ops/algorithms/host_order.hpp"
#include "ops/algorithms/running.hpp"
#include "ops/algorithms/sorting.hpp"
#include "ops/reducers.hpp"

namespace ferry::detail::ops {
namespace {

// With more, sorting takes less time.
constexpr Index kMostSelected = 8;

Value key_on_host(const Value& keys, const Dims& line, const Value& rank) {
  Graph& graph = keys.graph();
  const Dims rows = without(graph.natural_order({keys}), line);
  const Dims own = without(rank.dims(), rows);
  const Dims all = joined(rows, among(graph.natural_order({keys}), line));
  const std::vector inputs{graph.stored(keys, all),
                           graph.stored(graph.broadcast(rank, joined(rows, own)), joined(rows, own))};
  const std::vector outputs{graph.temporary(keys.type(), joined(rows, own)), graph.temporary(keys.type(), all)};
  graph.call(library_step(host_selection(keys.type()), outputs, inputs, {rows, line, own}, rows));
  return {graph, graph.load(outputs[0])};
}

// Each pass counts the next few bits of the keys that start as the wanted one does, and so finds its next bits.
Value key_by_passes(const Value& keys, const Dims& line, Value rank, Index bits) {
  Graph& graph = keys.graph();
  const Value one = int64_value(graph, 1);
  std::optional<Value> start;
  for (auto left = static_cast<Index>(8 * size_of(keys.type())); left > 0;) {
    const Index now = ceil_div(left, ceil_div(left, bits));
    left -= now;
    // Ranks share the dim, and so the counts of the first pass.
    const DimId digits =
        graph[graph.once(fmt::format("digits {}", now), [&] { return graph.index(graph.hidden_dim(Index{1} << now)); })]
            .dims[0];
    Value digit = (keys >> left).as(DType::kInt64) & ((Index{1} << now) - 1);
    if (start) digit = (keys >> (left + now)).equals(*start).choose(digit, -1);
    const TermId counts = graph.grouped({one}, sum_reducer(), line, digit, digits);
    const Value up_to(graph, scanned(graph, counts, digits, sum_reducer(), DType::kInt64, DType::kInt64));
    const Value is_before = up_to <= rank;
    const auto total = [&](const Value& x) { return Value(graph, graph.reduced({x}, sum_reducer(), {digits})); };
    const Value found = total(is_before.as(DType::kInt64)).as(keys.type());
    rank = rank - total(is_before.choose(Value(graph, counts), 0));
    start = Value(graph, graph.materialised(start ? start->call("left_shift", now) | found : found));
  }
  return *start;
}

}  // namespace

std::vector<TermId> selected_keys(Graph& graph, TermId keys, const Dims& line, const std::vector<TermId>& ranks) {
  for (const DimId dim : line) graph.program().dims[dim].has_fixed_size = true;
  const Dims rows = without(graph[keys].dims, line);
  const Dims own = without(graph.natural_order(ranks), rows);
  const Index wanted = graph.size_of(own) * std::ssize(ranks);
  // The counts of all rows are small enough to be added up across tiles.
  const Index room = graph.most_together() / std::max<Index>(1, graph.size_of(rows) * wanted);
  const Index bits = std::min<Index>(11, static_cast<Index>(std::bit_width(static_cast<std::size_t>(room))) - 1);
  std::vector<TermId> found;
  if (wanted > kMostSelected || (graph.fits(line) ? graph.target().is_gpu : bits < 4)) {
    const Dims in_order = among(graph.natural_order({keys}), line);
    const TermId all = graph.once(fmt::format("in order {} {}", keys, fmt::join(in_order, ",")), [&] {
      return sorted(graph, {keys}, in_order, line.size() == 1 ? line[0] : graph.hidden_dim(graph.size_of(line))).keys;
    });
    for (const TermId rank : ranks) found.push_back(picked(graph, all, {{graph[all].dims.back(), rank}}));
    return found;
  }
  if (!graph.fits(line)) {
    for (const TermId rank : ranks) found.push_back(key_by_passes({graph, keys}, line, {graph, rank}, bits));
    return found;
  }
  const DimId which = graph.hidden_dim(std::ssize(ranks));
  Value rank(graph, ranks[0]);
  for (Index i = 1; i < std::ssize(ranks); ++i)
    rank = index_along(graph, which).equals(i).choose(Value(graph, ranks[i]), rank);
  rank = {graph, graph.broadcast(rank, joined(without(rank.dims(), {which}), {which}))};
  const Value key = key_on_host({graph, keys}, line, rank);
  for (Index i = 0; i < std::ssize(ranks); ++i) found.push_back(picked(graph, key, {{which, int64_value(graph, i)}}));
  return found;
}

}  // namespace ferry::detail::ops
