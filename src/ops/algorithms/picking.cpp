#include "ops/algorithms/picking.hpp"

#include "io/padding.hpp"
#include "ops/algorithms/views.hpp"

namespace ferry::detail::ops {
namespace {

// A tile that is no longer than this along its slowest dim is of a usual size.
constexpr Index kSmallSlab = Index{1} << 18U;

// In Boundary's order.
constexpr std::array kResolved{Primitive{"fx::resolved<fx::Boundary::kEdge>(_1, _2)"},
                               Primitive{"fx::resolved<fx::Boundary::kWrap>(_1, _2)"},
                               Primitive{"fx::resolved<fx::Boundary::kReflect>(_1, _2)"},
                               Primitive{"fx::resolved<fx::Boundary::kSymmetric>(_1, _2)"}};

// A constant is chosen after the edge has been read.
Boundary for_reading(const Edges& edges) {
  return edges.boundary == Boundary::kConstant ? Boundary::kEdge : edges.boundary;
}

Value fill_for(const Value& x, const Edges& edges) {
  return {x.graph(), edges.fill.value_or(x.graph().constant(Integer{0}, x.type()))};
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

// A halo is read and computed again by each neighbour, and a tile should be many times as long.
bool is_too_far_for_a_halo(const Graph& graph, const Term& load) {
  Shape window(load.along.size(), 1);
  for (const Shift& shift : load.shifts)
    window[shift.axis] += shift.boundary == Boundary::kWrap ? 0 : 2 * std::abs(shift.distance);
  return graph.program().revision >= 3 &&
         static_cast<std::size_t>(volume(window)) > graph.target().memory / 32 / size_of(load.type);
}

bool is_too_long_to_wrap(const Graph& graph, const Term& load, std::size_t axis) {
  const Shape& shape = graph.program().arrays[load.array].shape;
  return graph.target().memory != SIZE_MAX &&
         volume({shape.begin() + static_cast<Index>(axis), shape.end()}) > std::min(kSmallSlab, graph.most_together());
}

// The load reads a view of its array that is shifted already: along one axis, or else along all.
TermId from_a_view(Graph& graph, Term load, std::optional<std::size_t> only_axis) {
  const auto is_moved = [&](const Shift& shift) { return only_axis.value_or(shift.axis) == shift.axis; };
  for (const Shift& shift : load.shifts) {
    const DimId dim = graph.program().arrays[load.array].dims[shift.axis];
    if (is_moved(shift)) load.array = strided_view(graph, load.array, dim, {shift.distance, 1, {dim}}, shift.boundary);
  }
  std::erase_if(load.shifts, is_moved);
  return graph.add(load);
}

// The shortest distance that gives the same.
Index shortest(Index distance, Index size, Boundary boundary) {
  if (size <= 1) return 0;
  if (boundary == Boundary::kEdge) return std::clamp(distance, 1 - size, size - 1);
  const Index period = boundary == Boundary::kWrap ? size : (2 * size) - (boundary == Boundary::kReflect ? 2 : 0);
  distance %= period;
  return distance > period / 2 ? distance - period : distance < -period / 2 ? distance + period : distance;
}

// Only loads are shifted. Anything else is stored first, and not computed again for each neighbour.
TermId shifted_load(Graph& graph, TermId x, DimId dim, Index distance, Boundary boundary) {
  distance = shortest(distance, graph.size_of({dim}), boundary);
  if (distance == 0) return x;
  Term load = graph[graph.materialised(x)];
  const auto axis = static_cast<std::size_t>(std::ranges::find(load.along, dim) - load.along.begin());
  load.shifts.push_back({axis, distance, boundary});
  if (boundary == Boundary::kWrap && is_too_long_to_wrap(graph, load, axis)) return from_a_view(graph, load, axis);
  return is_too_far_for_a_halo(graph, load) ? from_a_view(graph, load, std::nullopt) : graph.add(load);
}

/// Picks from the arrays that a value is made of.
class Picker {
 public:
  Picker(Graph& graph, Positions positions, Boundary boundary)
      : graph_(graph), positions_(std::move(positions)), boundary_(boundary) {}

  [[nodiscard]] Dims dims_after(const Dims& dims) const { return dims_after(dims, positions_); }

  // Elementwise work moves behind the picking, unless that would be more work.
  TermId pick(TermId x) {
    if (among(graph_[x].dims, picked_dims(positions_)).empty()) return x;
    if (const auto known = made_.find(x); known != made_.end()) return known->second;
    const Term term = graph_[x];
    if (term.form == Term::Form::kIndex)
      return resolved(*std::ranges::find(positions_, term.dims[0], &Positions::value_type::first));
    const bool is_cheap = std::ranges::all_of(graph_.closure({x}), [&](TermId id) {
      return graph_[id].form != Term::Form::kLoad &&
             (graph_[id].form != Term::Form::kApply || graph_[id].primitive->cost < 8);
    });
    // Stencils of stencils would have ever more terms.
    const bool is_tangled =
        graph_.size_of(dims_after(term.dims)) > graph_.size_of(term.dims) / 4 && graph_.closure({x}).size() > 64;
    if (term.form != Term::Form::kApply || is_tangled ||
        (!is_cheap && graph_.size_of(dims_after(term.dims)) > graph_.size_of(term.dims)))
      return made_[x] = from_array(graph_.stored(x, graph_.natural_order({x})));
    std::vector<TermId> operands = term.operands;
    for (TermId& operand : operands) operand = pick(operand);
    return made_[x] = graph_.with_operands(x, operands);
  }

 private:
  static Dims picked_dims(const Positions& positions) {
    Dims dims;
    for (const auto& entry : positions) dims.push_back(entry.first);
    return dims;
  }

  [[nodiscard]] Dims dims_after(const Dims& dims, const Positions& positions) const {
    const Dims kept = without(dims, picked_dims(positions));
    Dims result;
    for (const DimId dim : dims) {
      const auto given = std::ranges::find(positions, dim, &Positions::value_type::first);
      result = joined(result, given == positions.end() ? Dims{dim} : without(graph_[given->second].dims, kept));
    }
    return result;
  }

  TermId resolved(const Positions::value_type& position) {
    return graph_.apply(DType::kInt64, kResolved.at(static_cast<std::size_t>(boundary_)),
                        {position.second, size_value(graph_, {position.first})});
  }

  // A kernel would need all of the picked dims in one tile. That may not fit, and across an input's slowest dim it
  // reads in small pieces, and more than is wanted.
  [[nodiscard]] bool wants_a_view(ArrayId id, const Positions& positions, bool is_strided) const {
    const Array& array = graph_.program().arrays[id];
    if (graph_.target().memory == SIZE_MAX || positions.empty()) return false;
    if (!graph_.fits(picked_dims(positions))) return true;
    const bool is_input = array.spec.role == Role::kInput || array.view;
    if (!is_input || volume(array.shape) <= kSmallSlab || !contains(picked_dims(positions), array.dims[0]))
      return false;
    return is_strided || (graph_.size_of(without(array.dims, picked_dims(positions))) >= 1024 &&
                          graph_.size_of(dims_after(array.dims, positions)) <= volume(array.shape));
  }

  TermId from_array(ArrayId id) {
    const Dims all = graph_.program().arrays[id].dims;
    Positions left;
    for (const DimId dim : all)
      std::ranges::copy_if(positions_, std::back_inserter(left), [&](const auto& p) { return p.first == dim; });
    for (const auto& position : Positions(left)) {
      const auto stride = stride_of(graph_, position.second);
      const Dims others = without(graph_.program().arrays[id].dims, {position.first});
      if (!stride || !among(stride->dims, others).empty() || !wants_a_view(id, left, true)) continue;
      id = strided_view(graph_, id, position.first, *stride, boundary_);
      std::erase(left, position);
    }
    if (left.empty()) return graph_.load(id);
    for (auto& position : left) position.second = resolved(position);
    return wants_a_view(id, left, false) ? graph_.load(gathered_view(graph_, id, left)) : in_kernel(id, left);
  }

  TermId in_kernel(ArrayId id, const Positions& positions) {
    const Dims dims = graph_.program().arrays[id].dims;
    Term load = graph_[graph_.load(id)];
    for (const auto& [dim, position] : positions) {
      load.picks.push_back(static_cast<std::size_t>(std::ranges::find(dims, dim) - dims.begin()));
      load.along[load.picks.back()].reset();
      load.operands.push_back(position);
    }
    graph_.make_fit(load.operands, picked_dims(positions));
    load.dims = dims_after(dims, positions);
    return graph_.add(load);
  }

  Graph& graph_;
  Positions positions_;
  Boundary boundary_;
  std::map<TermId, TermId> made_;
};

}  // namespace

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
    edges.fill = call.value(*fill);
    if (!call.graph[*edges.fill].dims.empty()) fill->refuse("fill= takes one number");
  }
  return edges;
}

TermId shifted(Graph& graph, TermId x, DimId dim, Index distance, const Edges& edges) {
  const TermId inside = shifted_load(graph, x, dim, distance, for_reading(edges));
  if (edges.boundary != Boundary::kConstant) return inside;
  const Index size = graph.size_of({dim});
  return filled(graph, inside, {{dim, index_along(graph, dim) + std::clamp(distance, -size, size)}}, edges);
}

TermId picked(Graph& graph, TermId x, const Positions& positions, const Edges& edges) {
  Picker picker(graph, positions, for_reading(edges));
  Dims dims = graph[x].dims;
  for (const auto& entry : positions) dims = joined(dims, {entry.first});
  dims = picker.dims_after(dims);
  for (const auto& entry : positions) {
    Dim& dim = graph.program().dims[entry.first];
    dim.has_fixed_size = true;
    if (dim.size > 0) continue;
    if (graph.size_of(dims) > 0 && edges.boundary != Boundary::kConstant)
      fail("'{}' is empty, so there is nothing to take; mode=\"constant\" would give its fill", dim.name);
    const Value zero(graph, graph.constant(Integer{0}, graph[x].type));
    return graph.broadcast(Value(graph, graph.constant(Integer{0}, DType::kBool)).choose(zero, fill_for(zero, edges)),
                           dims);
  }
  return filled(graph, graph.broadcast(picker.pick(x), dims), positions, edges);
}

std::vector<TermId> neighbours(Graph& graph, TermId x, const Dims& dims, const Shape& first, const Shape& lengths,
                               const Edges& edges) {
  x = graph.materialised(x);
  std::vector<TermId> all;
  for (Index number = 0; number < volume(lengths); ++number) {
    const Shape distances = position_in({first, lengths}, number);
    TermId inside = x;
    Positions positions;
    for (std::size_t i = 0; i < dims.size(); ++i) {
      inside = shifted_load(graph, inside, dims[i], distances[i], for_reading(edges));
      positions.emplace_back(dims[i], index_along(graph, dims[i]) + distances[i]);
    }
    all.push_back(filled(graph, inside, positions, edges));
  }
  return all;
}

TermId neighbourhood(Graph& graph, TermId x, const Dims& dims, const Shape& first, const Dims& box,
                     const Edges& edges) {
  Positions positions;
  for (std::size_t i = 0; i < dims.size(); ++i)
    positions.emplace_back(dims[i], index_along(graph, dims[i]) + index_along(graph, box[i]) + first[i]);
  return picked(graph, x, positions, edges);
}

TermId given_array(Graph& graph, const SourcePtr& source, const Dims& dims) {
  for (const DimId dim : dims) graph.program().dims[dim].has_fixed_size = true;
  return graph.load(graph.view(source->info().type, dims, {{}, [source](const View::Sources&) { return source; }}));
}

}  // namespace ferry::detail::ops
