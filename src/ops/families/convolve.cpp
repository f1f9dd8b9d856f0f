// convolve, as in scipy.ndimage.
#include "lower/lowering.hpp"
#include "ops/algorithms/picking.hpp"
#include "ops/algorithms/totals.hpp"
#include "ops/algorithms/windows.hpp"
#include "ops/reducers.hpp"

namespace ferry::detail::ops {
namespace {

// Up to so many weights, each product is a term of its own.
constexpr Index kFewWeights = 49;

// As in SciPy, an element whose weight is 0 plays no part, even if it is NaN.
Value product(const Value& x, const Value& weight) {
  return is_inexact(x.type()) ? weight.equals(0).choose(0, x * weight) : x * weight;
}

/// The node's operands are x, the weights and the fill. It works along `dims`, and has a `boundary`.
struct Convolution {
  explicit Convolution(const Site& site)
      : graph(site.graph),
        weights(site.lowering.materialised(site.operands[1])),
        edges{site.attributes.boundary, site.operands[2]},
        wide(site.node.results[0].type) {
    for (const DimId dim : graph[site.operands[1]].dims)
      first.push_back(-((lengths.emplace_back(graph.size_of({dim})) - 1) / 2));
  }

  /// That for the neighbour that is `within(i)` from the first along each dim.
  template <class Within>
  [[nodiscard]] Value weight(const Within& within) const {
    Positions positions;
    for (std::size_t i = 0; i < lengths.size(); ++i)
      positions.emplace_back(graph[weights].dims[i], int64_value(graph, lengths[i] - 1) - within(i));
    return Value(graph, picked(graph, weights, positions)).as(wide);
  }

  Graph& graph;
  TermId weights;
  Edges edges;
  DType wide;
  Shape lengths;
  Shape first;
};

Terms convolve_by_terms(const Site& site) {
  const Convolution c(site);
  const TermId x = site.lowering.materialised(site.operands[0]);
  const Terms elements = neighbours(c.graph, x, site.attributes.dims, c.first, c.lengths, c.edges);
  const auto term = [&](Index number) {
    return product(Value(c.graph, elements[number]).as(c.wide),
                   c.weight([&](std::size_t i) { return position_in(Box::whole(c.lengths), number)[i]; }));
  };
  Value total = term(0);
  for (Index number = 1; number < volume(c.lengths); ++number) total = total + term(number);
  return {total};
}

Terms convolve_by_reducing(const Site& site) {
  const Convolution c(site);
  const Dims& dims = site.attributes.dims;
  const Dims box = dims_of_box(c.graph, "window", dims, c.lengths);
  // Within a tile, the sum's own loop gathers.
  const bool unfolds = !site.lowering.fits(dims) && suits_unfolding(site, box);
  const Value x(c.graph, unfolds ? unfolded(c.graph, site.operands[0], dims, c.first, box, c.edges)
                                 : neighbourhood(c.graph, site.operands[0], dims, c.first, box, c.edges));
  const TermId weights =
      site.lowering.materialised(c.weight([&](std::size_t i) { return index_along(c.graph, box[i]); }));
  return {reduced(c.graph, {product(x.as(c.wide), {c.graph, weights})}, sum_reducer(), box)};
}

Work work_of_products(const Site& site) {
  return {.float64_operations = 2 * site.elements_of(site.operands[0]) * site.elements_of(site.operands[1])};
}

const HeavyPrimitive& convolution_primitive() {
  static const HeavyPrimitive primitive{
      "convolution",
      {{.name = "a term for each weight",
        .suits = [](const Site& site) { return site.graph.size_of(site.graph[site.operands[1]].dims) <= kFewWeights; },
        .work = work_of_products,
        .lower = convolve_by_terms},
       {.name = "reducing the gathered elements",
        .work =
            [](const Site& site) {
              return work_of_products(site) +
                     site.sweep(site.bytes_of(site.operands[0]) * site.elements_of(site.operands[1]));
            },
        .lower = convolve_by_reducing}}};
  return primitive;
}

TermId convolve(const OpCall& call) {
  call.expect(3, SIZE_MAX);
  Graph& graph = call.graph;
  const Value x(graph, call.array(call.operands[0]));
  const Value weights(graph, call.array(call.operands[1]));
  const Dims dims = call.dims_of(x, 2);
  if (weights.dims().size() != dims.size() || graph.size_of(weights.dims()) == 0) {
    call.operands[1].refuse(fmt::format("the weights need a dim for each of {}, and at least one element; they have {}",
                                        graph.program().names_of(dims), graph.program().names_of(weights.dims())));
  }
  const Edges edges = edges_of(call);
  const DType common = promote(common_type(graph, {x, edges.fill.value_or(x)}), weights.type());
  const DType wide = is_inexact(common)                   ? promote(common, DType::kFloat64)
                     : kind_of(common) == Kind::kUnsigned ? DType::kUint64
                                                          : DType::kInt64;
  const DType type = is_inexact(common) ? common : wide;
  // The weights' dims are matched in their order.
  if (graph.program().has_reordered) graph.program().corrections.insert(Correction::kDimOrder);
  if (graph.size_of(x.dims()) == 0) return x.as(type);
  const Terms totals = graph.add_node({&convolution_primitive(),
                                       {x, weights, fill_for(x, edges)},
                                       {.dims = dims, .boundary = edges.boundary},
                                       {{wide, x.dims()}}});
  return cast(graph, totals[0], type);
}

}  // namespace

void add_convolve(Registry& registry) {
  registry.push_back({"convolve", "convolve(x, weights, DIM, ...)", convolve, false, {"mode", "fill"}});
}

}  // namespace ferry::detail::ops
