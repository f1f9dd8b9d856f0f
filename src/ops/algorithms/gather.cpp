// The node's operands are x, and then a position along each of `dims`. It has a `boundary`.
#include "ops/algorithms/gather.hpp"

#include "ops/algorithms/views.hpp"

namespace ferry::detail::ops {
namespace {

// Across the slowest dim of a file, shorter runs than this are not worth a read each.
constexpr Index kShortestRun = 1024;
// Stencils of stencils would have ever more terms, so a formula of more than this is stored before it is picked from.
constexpr std::size_t kMostRepeatedTerms = 64;

// In Boundary's order.
constexpr std::array kResolved{Primitive{"fx::resolved<fx::Boundary::kEdge>(_1, _2)"},
                               Primitive{"fx::resolved<fx::Boundary::kWrap>(_1, _2)"},
                               Primitive{"fx::resolved<fx::Boundary::kReflect>(_1, _2)"},
                               Primitive{"fx::resolved<fx::Boundary::kSymmetric>(_1, _2)"}};

TermId resolved(const Site& site, const Positions::value_type& position) {
  return site.graph.apply(DType::kInt64, kResolved.at(static_cast<std::size_t>(site.attributes.boundary)),
                          {position.second, size_value(site.graph, {position.first})});
}

// In the order of `dims`.
Positions positions_along(const Site& site, const Dims& dims) {
  Positions positions;
  for (const DimId dim : dims) {
    const Dims& picked = site.attributes.dims;
    if (const auto found = std::ranges::find(picked, dim); found != picked.end())
      positions.emplace_back(dim, site.lowering.lowered(site.operands[1 + (found - picked.begin())]));
  }
  return positions;
}

/// Moves the picking in front of elementwise work, unless that would be more work. It recurses only as deep as a
/// lowered term is.
class Picker {
 public:
  explicit Picker(const Site& site)
      : site_(site), graph_(site.graph), positions_(positions_along(site, site.attributes.dims)) {}

  TermId pick(TermId x) {
    const Term& term = graph_[x];
    if (among(term.dims, site_.attributes.dims).empty()) return x;
    if (const auto known = made_.find(x); known != made_.end()) return known->second;
    if (term.form == Term::Form::kIndex) return resolved(site_, positions_along(site_, term.dims)[0]);
    if (term.form != Term::Form::kApply || is_better_stored(x)) {
      const ArrayId array = site_.lowering.stored(x, site_.lowering.natural_order({x}));
      return made_[x] = gather_node(graph_, graph_.load(array), positions_, site_.attributes.boundary);
    }
    Terms operands = term.operands;
    for (TermId& operand : operands) operand = pick(operand);
    // Also if no operand has changed, since a broadcast then loses the dims that are picked.
    return made_[x] = graph_.apply(term.type, *term.primitive, std::move(operands));
  }

 private:
  [[nodiscard]] bool is_better_stored(TermId x) const {
    const LoopFacts& facts = site_.lowering.facts();
    const Index before = graph_.size_of(graph_[x].dims);
    const Index after = graph_.size_of(dims_after(graph_, graph_[x].dims, positions_));
    return (after > before && !facts[x].is_cheap) ||
           (after > before / 4 && facts.has_more_terms_than(x, kMostRepeatedTerms));
  }

  const Site& site_;
  Graph& graph_;
  Positions positions_;
  std::map<TermId, TermId> made_;
};

/// A gather whose operand is an array.
struct ArrayGather {
  ArrayId id = 0;
  Dims dims;
  Positions positions;

  static std::optional<ArrayGather> of(const Site& site) {
    const auto id = site.lowering.array_of(site.operands[0]);
    if (!id) return std::nullopt;
    const Dims dims = site.graph.program().arrays[*id].dims;
    return ArrayGather{*id, dims, positions_along(site, dims)};
  }

  /// The first position that a strided view can take.
  [[nodiscard]] std::optional<std::pair<DimId, Stride>> first_stride(const Graph& graph) const {
    for (const auto& [dim, position] : positions) {
      const auto stride = stride_of(graph, position);
      if (stride && among(stride->dims, without(dims, {dim})).empty()) return std::pair(dim, *stride);
    }
    return std::nullopt;
  }

  // A tile that holds all of an input's slowest dim is read in small pieces, and has more than is wanted.
  [[nodiscard]] bool is_better_read_by_a_view(const Graph& graph) const {
    const Array& array = graph.program().arrays[id];
    const Dims picked = picked_dims(positions);
    const bool is_input = array.spec.role == Role::kInput || array.view;
    if (!is_input || volume(array.shape) <= kSmallSlab || !contains(picked, dims[0])) return false;
    return first_stride(graph) || (graph.size_of(without(dims, picked)) >= kShortestRun &&
                                   graph.size_of(dims_after(graph, dims, positions)) <= volume(array.shape));
  }
};

ArrayGather array_gather(const Site& site) {
  auto gather = ArrayGather::of(site);
  if (!gather) fail("a gather's operand is no array");
  return std::move(*gather);
}

Terms gather_in_kernel(const Site& site) {
  const auto [id, dims, positions] = array_gather(site);
  Term load = site.graph[site.graph.load(id)];
  for (const auto& position : positions) {
    load.picks.push_back(static_cast<std::size_t>(std::ranges::find(dims, position.first) - dims.begin()));
    load.along[load.picks.back()].reset();
    load.operands.push_back(resolved(site, position));
  }
  load.dims = dims_after(site.graph, dims, positions);
  return {site.graph.add(load)};
}

// It takes one position, and leaves the others to a gather from the view.
Terms gather_by_stride(const Site& site) {
  ArrayGather gather = array_gather(site);
  const Boundary boundary = site.attributes.boundary;
  if (const auto first = gather.first_stride(site.graph)) {
    gather.id = strided_view(site.lowering, gather.id, first->first, first->second, boundary);
    std::erase_if(gather.positions, [&](const auto& position) { return position.first == first->first; });
  }
  return {gather_node(site.graph, site.graph.load(gather.id), gather.positions, boundary)};
}

Terms gather_by_places(const Site& site) {
  ArrayGather gather = array_gather(site);
  for (auto& position : gather.positions) position.second = resolved(site, position);
  return {site.graph.load(gathered_view(site.lowering, gather.id, gather.positions))};
}

bool suits_a_kernel(const Site& site) {
  const auto gather = ArrayGather::of(site);
  return gather && !(has_views(site) && gather->is_better_read_by_a_view(site.graph));
}

bool suits_a_stride(const Site& site) {
  const auto gather = ArrayGather::of(site);
  return gather && has_views(site) && gather->first_stride(site.graph);
}

double gathered_bytes(const Site& site) {
  const auto& [type, dims] = site.node.results[0];
  return static_cast<double>(site.graph.size_of(dims)) * static_cast<double>(size_of(type));
}

// Each place is stored, and the host then looks each one up.
Work work_of_places(const Site& site) {
  const auto places =
      static_cast<double>(site.graph.size_of(site.graph.dims_of({site.operands.begin() + 1, site.operands.end()})));
  return site.spill(gathered_bytes(site)) + site.spill(places * sizeof(Index)) + Work{.runs = places};
}

const HeavyPrimitive& gather_primitive() {
  static const HeavyPrimitive primitive{
      .name = "gather",
      .implementations =
          {{.name = "picking from a formula's operands",
            .suits = [](const Site& site) { return !site.lowering.array_of(site.operands[0]); },
            .lower =
                [](const Site& site) { return Terms{Picker(site).pick(site.lowering.lowered(site.operands[0]))}; }},
           {.name = "indexing within a tile",
            .suits = suits_a_kernel,
            .needs = [](const Site& site) { return TileNeeds{.elements = site.graph.size_of(site.attributes.dims)}; },
            .work = [](const Site& site) { return Work{.cached_bytes = gathered_bytes(site)}; },
            .lower = gather_in_kernel},
           {.name = "a strided view",
            .suits = suits_a_stride,
            .work = [](const Site& site) { return site.spill(gathered_bytes(site)); },
            .lower = gather_by_stride},
           {.name = "a view of stored places",
            .suits = [](const Site& site) { return has_views(site) && site.lowering.array_of(site.operands[0]); },
            .work = work_of_places,
            .lower = gather_by_places}},
      .only_moves_elements = true};
  return primitive;
}

}  // namespace

Dims picked_dims(const Positions& positions) {
  Dims dims;
  for (const auto& entry : positions) dims.push_back(entry.first);
  return dims;
}

Dims dims_after(const Graph& graph, const Dims& dims, const Positions& positions) {
  const Dims kept = without(dims, picked_dims(positions));
  Dims result;
  for (const DimId dim : dims) {
    const auto given = std::ranges::find(positions, dim, &Positions::value_type::first);
    result = joined(result, given == positions.end() ? Dims{dim} : without(graph[given->second].dims, kept));
  }
  return result;
}

TermId gather_node(Graph& graph, TermId x, Positions positions, Boundary boundary) {
  std::erase_if(positions, [&](const auto& position) { return !contains(graph[x].dims, position.first); });
  if (positions.empty()) return x;
  Terms operands{x};
  for (const auto& position : positions) operands.push_back(position.second);
  return graph.add_node({&gather_primitive(),
                         operands,
                         {.dims = picked_dims(positions), .boundary = boundary},
                         {{graph[x].type, dims_after(graph, graph[x].dims, positions)}}})[0];
}

}  // namespace ferry::detail::ops
