// The node has the operand x. Its windows lie along `dims`, start at `offsets` from their elements, are counted by the
// dims `into`, and have a `boundary`.
#include "ops/algorithms/windows.hpp"

#include "ops/algorithms/kernel_call.hpp"
#include "ops/algorithms/views.hpp"

namespace ferry::detail::ops {
namespace {

Terms unfold_dim_by_dim(const Site& site) {
  Graph& graph = site.graph;
  const NodeAttributes& node = site.attributes;
  const TermId x = site.operands[0];
  Dims order = joined(site.lowering.natural_order({x}), graph[x].dims);
  ArrayId lines = site.lowering.stored(graph.broadcast(x, order), order);
  std::vector<Follower> padded;
  for (std::size_t i = 0; i < node.dims.size(); ++i) {
    graph.program().dims[node.dims[i]].has_fixed_size = true;
    const Dim dim = graph.program().dims[node.dims[i]];
    const Index extra = graph.size_of({node.into[i]}) - 1;
    const DimId longer = graph.hidden_dim(dim.size + extra, dim.shown_name() + " with its windows' edges");
    padded.push_back({longer, node.dims[i], 1, extra});
    lines = strided_view(site.lowering, lines, node.dims[i], {node.offsets[i], 1, {longer}}, node.boundary);
    order = replaced(order, {node.dims[i]}, {longer});
  }
  for (std::size_t i = 0; i < padded.size(); ++i) {
    const Follower& along = padded[i];
    const Dims outer(order.begin(), std::ranges::find(order, along.dim));
    const Dims inner = without(without(order, outer), {along.dim});
    order = joined(replaced(order, {along.dim}, {along.leader}), {node.into[i]});
    const ArrayId windows = graph.temporary(graph[x].type, order, "the windows");
    KernelCall call(site.lowering, "unfold", "window");
    // Each call is cut as the last one is, so that all share a pass.
    for (const Follower& follower : padded) call.follow(follower);
    call.write("windows", windows);
    call.read("lines", std::exchange(lines, windows));
    call.length("outer", outer);
    call.length("length", {along.leader});
    call.length("padded_length", {along.dim});
    call.length("inner", inner);
    call.number("window", along.extra + 1);
    call.add_flat_loop(without(site.node.results[0].dims, node.into), order);
  }
  return {graph.load(lines)};
}

}  // namespace

// A gather needs all of `dims` in a tile. Where that is too much, the windows or their places are stored, and cross the
// bus. Unfolding tiles overlap instead, which is cheap only while x is on the card.
bool suits_unfolding(const Site& site, const Dims& box) {
  if (!site.machine.is_gpu() || !has_views(site) || !site.lowering.fits(box)) return false;
  return site.bytes_of(site.operands[0]) <= static_cast<double>(site.machine.card_bytes()) ||
         !site.lowering.fits(joined(site.attributes.dims, box));
}

// It is a node so that a quantile's ranks and its count of NaN share the windows.
TermId unfolded(Graph& graph, TermId x, const Dims& dims, const Shape& first, const Dims& box, const Edges& edges) {
  static const HeavyPrimitive primitive{.name = "windows",
                                        .implementations = {{.name = "unfolding a tile", .lower = unfold_dim_by_dim}}};
  const TermId inside = graph.add_node({&primitive,
                                        {x},
                                        {.dims = dims, .into = box, .offsets = first, .boundary = for_reading(edges)},
                                        {{graph[x].type, joined(graph[x].dims, box)}}})[0];
  Positions positions;
  for (std::size_t i = 0; i < dims.size(); ++i)
    positions.emplace_back(dims[i], index_along(graph, dims[i]) + index_along(graph, box[i]) + first[i]);
  return filled(graph, inside, positions, edges);
}

}  // namespace ferry::detail::ops
