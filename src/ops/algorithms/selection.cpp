// Selecting by rank. The node's operands are the keys and then the ranks, and its `dims` are the line.
#include <bit>

#include "ops/algorithms/host_order.hpp"
#include "ops/algorithms/running.hpp"
#include "ops/algorithms/sorting.hpp"
#include "ops/algorithms/totals.hpp"
#include "ops/reducers.hpp"

namespace ferry::detail::ops {
namespace {

// With more, sorting takes less time.
constexpr Index kMostSelected = 8;
// Of the keys, for each pass that counts them. With more the counts would not stay in the cache.
constexpr Index kMostBits = 11;
constexpr Index kFewestBits = 4;

Terms ranks_to_select(const Site& site) { return {site.operands.begin() + 1, site.operands.end()}; }
Dims rows_to_select(const Site& site) { return without(site.graph[site.operands[0]].dims, site.attributes.dims); }

// How many keys are wanted from each line.
Index wanted_keys(const Site& site) {
  const Terms ranks = ranks_to_select(site);
  return site.graph.size_of(without(site.graph.dims_of(ranks), rows_to_select(site))) * std::ssize(ranks);
}

Terms select_on_host(const Site& site) {
  Graph& graph = site.graph;
  Lowering& lowering = site.lowering;
  const Value keys(graph, site.operands[0]);
  const Dims& line = site.attributes.dims;
  const Terms ranks = ranks_to_select(site);
  const DimId which = graph.hidden_dim(std::ssize(ranks), "ranks to select");
  Value rank(graph, ranks[0]);
  for (Index i = 1; i < std::ssize(ranks); ++i)
    rank = index_along(graph, which).equals(i).choose(Value(graph, ranks[i]), rank);

  const Dims order = lowering.natural_order({keys});
  const Dims rows = without(order, line);
  const Dims own = joined(without(without(rank.dims(), rows), {which}), {which});
  const Dims all = joined(rows, among(order, line));
  const std::vector inputs{lowering.stored(keys, all),
                           lowering.stored(graph.broadcast(rank, joined(rows, own)), joined(rows, own))};
  const std::vector outputs{graph.temporary(keys.type(), joined(rows, own), "the selected values"),
                            graph.temporary(keys.type(), all, "a selection's workspace")};
  Step step = library_step(host_selection(keys.type()), outputs, inputs, {rows, line, own}, rows);
  step.arithmetic = {joined(rows, line),
                     40};  // A few passes of scalar code, each instruction of which displaces a vector's.
  lowering.call(std::move(step));
  Terms found;
  for (Index i = 0; i < std::ssize(ranks); ++i)
    found.push_back(picked(graph, graph.load(outputs[0]), {{which, int64_value(graph, i)}}));
  return found;
}

// The counts of all rows are small enough to be added up across tiles.
Index bits_for_each_pass(const Site& site) {
  const Index room = site.machine.budget.elements_together() /
                     std::max<Index>(1, volume(Shape{site.graph.size_of(rows_to_select(site)), wanted_keys(site)}));
  return std::min(kMostBits, static_cast<Index>(std::bit_width(static_cast<std::size_t>(room))) - 1);
}

// Each pass counts the next few bits of the keys that start as the wanted one does, and so finds its next bits.
Value key_by_passes(const Site& site, Value rank) {
  Graph& graph = site.graph;
  const Value keys(graph, site.operands[0]);
  const Index bits = bits_for_each_pass(site);
  const Value one = int64_value(graph, 1);
  std::optional<Value> start;
  for (auto left = static_cast<Index>(8 * size_of(keys.type())); left > 0;) {
    const Index now = ceil_div(left, ceil_div(left, bits));
    left -= now;
    const DimId digits = graph.hidden_dim(Index{1} << now, fmt::format("values of {} bits", now));
    Value digit = (keys >> left).as(DType::kInt64) & ((Index{1} << now) - 1);
    if (start) digit = (keys >> (left + now)).equals(*start).choose(digit, -1);
    const TermId counts = grouped(graph, {one}, sum_reducer(), site.attributes.dims, digit, digits);
    const Value up_to(graph, scanned(graph, counts, digits, sum_reducer(), DType::kInt64, DType::kInt64));
    const Value is_before = up_to <= rank;
    const auto total = [&](const Value& x) { return Value(graph, reduced(graph, {x}, sum_reducer(), {digits})); };
    const Value found = total(is_before.as(DType::kInt64)).as(keys.type());
    rank = rank - total(is_before.choose(Value(graph, counts), 0));
    start = Value(graph, site.lowering.materialised(start ? start->call("left_shift", now) | found : found));
  }
  return start.value_or(keys);
}

Terms select_by_passes(const Site& site) {
  Terms found;
  for (const TermId rank : ranks_to_select(site)) found.push_back(key_by_passes(site, {site.graph, rank}));
  return found;
}

Work work_of_passes(const Site& site) {
  const TermId keys = site.operands[0];
  const auto bits = static_cast<Index>(8 * size_of(site.graph[keys].type));
  const Work pass = site.fetch(site.bytes_of(keys)) +
                    Work{.float32_operations = 4 * site.elements_of(keys) * static_cast<double>(wanted_keys(site))};
  return pass * static_cast<double>(ceil_div(bits, bits_for_each_pass(site)));
}

Terms select_by_sorting(const Site& site) {
  Graph& graph = site.graph;
  const Dims line = among(site.lowering.natural_order({site.operands[0]}), site.attributes.dims);
  const DimId flat = flattened_dim(graph, line);
  const TermId all = sorted(graph, site.operands[0], line, flat);
  Terms found;
  for (const TermId rank : ranks_to_select(site)) found.push_back(picked(graph, all, {{flat, rank}}));
  return found;
}

const HeavyPrimitive& selection_primitive() {
  static const HeavyPrimitive primitive{
      "selection",
      {{.name = "radix selection",
        .devices = Devices::kCpu,
        .suits = [](const Site& site) { return wanted_keys(site) <= kMostSelected; },
        .needs = [](const Site& site) { return TileNeeds{.elements = site.graph.size_of(site.attributes.dims)}; },
        .work = [](const Site& site) { return Work{.cached_bytes = 2 * site.bytes_of(site.operands[0])}; },
        .lower = select_on_host},
       {.name = "passes that count bits",
        .suits =
            [](const Site& site) {
              return !site.lowering.fits(site.attributes.dims) && wanted_keys(site) <= kMostSelected &&
                     bits_for_each_pass(site) >= kFewestBits;
            },
        .work = work_of_passes,
        .lower = select_by_passes},
       {.name = "sorting",
        .work =
            [](const Site& site) {
              const TermId keys = site.operands[0];
              return work_of_sorting(site, {site.elements_of(keys), site.graph.size_of(site.attributes.dims),
                                            size_of(site.graph[keys].type)});
            },
        .lower = select_by_sorting}}};
  return primitive;
}

}  // namespace

Terms selected_keys(Graph& graph, TermId keys, const Dims& line, const Terms& ranks) {
  for (const DimId dim : line) graph.program().dims[dim].has_fixed_size = true;
  HeavyNode node{&selection_primitive(), {keys}, {.dims = line}};
  node.operands.insert(node.operands.end(), ranks.begin(), ranks.end());
  node.results.assign(ranks.size(), {graph[keys].type, joined(without(graph[keys].dims, line), graph.dims_of(ranks))});
  return graph.add_node(std::move(node));
}

// Batcher's merge exchange (1968). Comparisons that no rank needs are never computed.
Terms selected_by_network(Graph& graph, Terms keys, const Terms& ranks) {
  const std::size_t count = keys.size();
  for (std::size_t half = 1; half < count; half *= 2) {
    for (std::size_t gap = half; gap > 0; gap /= 2) {
      for (std::size_t i = gap % half; i + gap < count; ++i) {
        if ((i - (gap % half)) / gap % 2 != 0 || i / (2 * half) != (i + gap) / (2 * half)) continue;
        const std::vector pair{keys[i], keys[i + gap]};
        keys[i] = apply(graph, "minimum", pair);
        keys[i + gap] = apply(graph, "maximum", pair);
      }
    }
  }
  Terms found;
  for (const TermId id : ranks) {
    const Value rank(graph, id);
    if (rank.term().form == Term::Form::kConstant) {
      found.push_back(keys.at(static_cast<std::size_t>(to_double(rank.term().number))));
      continue;
    }
    Value key(graph, keys[0]);
    for (Index i = 1; i < std::ssize(keys); ++i) key = rank.equals(i).choose(Value(graph, keys[i]), key);
    found.push_back(key);
  }
  return found;
}

}  // namespace ferry::detail::ops
