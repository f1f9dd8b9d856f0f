#include "ops/algorithms/picking.hpp"

#include "io/source.hpp"
#include "ops/algorithms/gather.hpp"
#include "ops/algorithms/shift.hpp"

namespace ferry::detail::ops {

Boundary for_reading(const Edges& edges) {
  return edges.boundary == Boundary::kConstant ? Boundary::kEdge : edges.boundary;
}

TermId filled(Graph& graph, TermId inside, const Positions& positions, const Edges& edges) {
  if (edges.boundary != Boundary::kConstant) return inside;
  Value result(graph, inside);
  for (const auto& [dim, id] : positions) {
    const Value at(graph, id);
    result = ((at >= 0) & (at < size_value(graph, {dim}))).choose(result, fill_for(result, edges));
  }
  return graph.reordered(result, graph[inside].dims);
}

Edges edges_of(const OpCall& call) {
  Edges edges;
  if (const Operand* mode = call.keyword("mode")) {
    if (mode->word == "nearest" || mode->word == "mirror")
      mode->refuse(
          fmt::format("modes have numpy.pad's names; this one is \"{}\"", mode->word == "mirror" ? "reflect" : "edge"));
    edges.boundary = static_cast<Boundary>(call.choice(*mode, {"edge", "wrap", "reflect", "symmetric", "constant"}));
  }
  if (const Operand* fill = call.keyword("fill")) {
    if (edges.boundary != Boundary::kConstant) fill->refuse("fill= needs mode=\"constant\"");
    const TermId value = call.value(*fill);
    if (!call.graph[value].dims.empty()) fill->refuse("fill= takes one number");
    edges.fill = value;
  }
  return edges;
}

Value fill_for(const Value& x, const Edges& edges) {
  return {x.graph(), edges.fill ? *edges.fill : x.graph().constant(Integer{0}, x.type())};
}

TermId shifted(Graph& graph, TermId x, DimId dim, Index distance, const Edges& edges) {
  const TermId inside = shift_node(graph, x, dim, distance, for_reading(edges));
  if (edges.boundary != Boundary::kConstant) return inside;
  const Index size = graph.size_of({dim});
  return filled(graph, inside, {{dim, index_along(graph, dim) + std::clamp(distance, -size, size)}}, edges);
}

TermId picked(Graph& graph, TermId x, const Positions& positions, const Edges& edges) {
  const Dims dims = dims_after(graph, joined(graph[x].dims, picked_dims(positions)), positions);
  for (const auto& entry : positions) {
    Dim& dim = graph.program().dims[entry.first];
    dim.has_fixed_size = true;
    if (dim.size > 0) continue;
    if (graph.size_of(dims) > 0 && edges.boundary != Boundary::kConstant)
      fail("'{}' is empty, so there is nothing to take; mode=\"constant\" would give its fill", dim.shown_name());
    const Value zero(graph, graph.constant(Integer{0}, graph[x].type));
    return graph.broadcast(Value(graph, graph.constant(Integer{0}, DType::kBool)).choose(zero, fill_for(zero, edges)),
                           dims);
  }
  return filled(graph, graph.broadcast(gather_node(graph, x, positions, for_reading(edges)), dims), positions, edges);
}

Terms neighbours(Graph& graph, TermId x, const Dims& dims, const Shape& first, const Shape& lengths,
                 const Edges& edges) {
  Terms all;
  for (Index number = 0; number < volume(lengths); ++number) {
    const Shape distances = position_in({first, lengths}, number);
    TermId inside = x;
    Positions positions;
    for (std::size_t i = 0; i < dims.size(); ++i) {
      inside = shift_node(graph, inside, dims[i], distances[i], for_reading(edges));
      positions.emplace_back(dims[i], index_along(graph, dims[i]) + distances[i]);
    }
    all.push_back(filled(graph, inside, positions, edges));
  }
  return all;
}

Dims dims_of_box(Graph& graph, std::string_view what, const Dims& dims, const Shape& lengths) {
  Dims box;
  for (std::size_t i = 0; i < dims.size(); ++i)
    box.push_back(
        graph.hidden_dim(lengths[i], fmt::format("a {} along {}", what, graph.program().dims[dims[i]].shown_name())));
  return box;
}

TermId neighbourhood(Graph& graph, TermId x, const Dims& dims, const Shape& first, const Dims& box,
                     const Edges& edges) {
  Positions positions;
  for (std::size_t i = 0; i < dims.size(); ++i)
    positions.emplace_back(dims[i], index_along(graph, dims[i]) + index_along(graph, box[i]) + first[i]);
  return picked(graph, x, positions, edges);
}

TermId given_array(Graph& graph, const SourcePtr& source, const Dims& dims, std::string_view what) {
  for (const DimId dim : dims) graph.program().dims[dim].has_fixed_size = true;
  const ArrayId id = graph.temporary(source->info().type, dims, what);
  graph.program().arrays[id].view = {{}, [source](const View::Sources&) { return source; }};
  return graph.load(id);
}

}  // namespace ferry::detail::ops
