// take, interp, sel and compress.
#include <cmath>

#include "core/checked.hpp"
#include "metadata/longitudes.hpp"
#include "ops/algorithms/made_dims.hpp"
#include "ops/algorithms/marked.hpp"
#include "ops/algorithms/sorting.hpp"
#include "ops/checks.hpp"

namespace ferry::detail::ops {
namespace {

// The keywords that are dims of `x`.
std::vector<const Operand*> indexers(const OpCall& call, TermId x) {
  std::vector<const Operand*> found;
  for (const Operand& given : call.keywords) {
    if (given.keyword_dim && contains(call.graph[x].dims, *given.keyword_dim)) {
      found.push_back(&given);
    } else if (std::ranges::count(call.operation.keywords, given.keyword) == 0) {
      given.refuse(fmt::format("the value has no dim '{}'; its dims are {}, and the form is {}", given.keyword,
                               call.graph.program().names_of(call.graph[x].dims), call.operation.usage));
    }
  }
  if (found.empty()) fail("{} takes the form {}", call.operation.name, call.operation.usage);
  return found;
}

// Where `x` has a dim called `mode` or `fill`, that keyword is a position.
OpCall without_indexers(OpCall call, TermId x) {
  std::erase_if(call.keywords, [&](const Operand& given) {
    return given.keyword_dim && contains(call.graph[x].dims, *given.keyword_dim);
  });
  return call;
}

Value position_of(const OpCall& call, const Operand& operand, MissingPositions& missing) {
  const Value position(call.graph, call.value(operand));
  require_real(call.graph, position, call.operation.name);
  return missing.note(position);
}

TermId take(const OpCall& call) {
  call.expect(1, 1);
  const TermId x = call.array(call.operands[0]);
  const OpCall options = without_indexers(call, x);
  Positions positions;
  MissingPositions missing;
  for (const Operand* given : indexers(call, x)) {
    const Value at = position_of(call, *given, missing);
    if (is_inexact(at.type()))
      given->refuse("positions are integers; interp takes fractions, and '//' divides and rounds down");
    if (at.type() == DType::kBool)
      given->refuse(
          "positions are integers; to keep where a condition holds, write compress(x, DIM, where=CONDITION, "
          "into=NEW_DIM)");
    if (options.keyword("mode") == nullptr) require_within(at.as(at.type()), *given->keyword_dim, *given);
    positions.emplace_back(*given->keyword_dim,
                           (at.type() == DType::kUint64 ? at.call("minimum", INT64_MAX) : at).as(DType::kInt64));
  }
  const Edges edges = edges_of(options);
  const TermId result = picked(call.graph, x, positions, edges);
  if (!missing.where()) return result;
  const DType type = call.graph[result].type;
  if (edges.boundary == Boundary::kConstant)
    return missing.blanked(result, edges.fill.value_or(call.graph.constant(Integer{0}, type)));
  if (is_inexact(type)) return missing.blanked(result, python_number(call.graph, NAN));
  require_none(*missing.where(),
               fmt::format("take has a position that is missing, and {} has no NaN to give for it; take from floats, "
                           "or add mode=\"constant\" and a fill=",
                           name_of(type)));
  return result;
}

class Interpolator {
 public:
  Interpolator(const OpCall& call, TermId x) : x_(call.graph, x), edges_(edges_of(without_indexers(call, x))) {
    std::vector types{x, edges_.fill.value_or(x)};
    for (const Operand* given : indexers(call, x)) {
      const Value at = position_of(call, *given, missing_);
      types.push_back(at);
      axes_.emplace_back(checked(given->keyword_dim), at);
    }
    type_ = common_type(call.graph, types);
    if (!is_inexact(type_)) type_ = DType::kFloat64;
  }

  [[nodiscard]] TermId result() const { return missing_.blanked(between({}), python_number(x_.graph(), NAN)); }

 private:
  // Between the corners that differ in the axes after those that `corner` has.
  Value between(Positions corner) const {
    Graph& graph = x_.graph();
    if (corner.size() == axes_.size()) return Value(graph, picked(graph, x_, corner, edges_)).as(type_);
    const auto& [dim, given] = axes_[corner.size()];
    corner.emplace_back(dim, given.as(DType::kInt64));
    if (!is_inexact(given.type())) return between(corner);
    const Value at = given.as(DType::kFloat64).call("clip", -0x1p62, 0x1p62);
    const Value below = at.call("isnan").choose(0.0, at.call("floor"));
    corner.back().second = below.as(DType::kInt64);
    const Value low = between(corner);
    corner.back().second = below.as(DType::kInt64) + 1;
    const Value high = between(corner);
    // On a sample, its neighbour plays no part, even if that is NaN.
    const Value weight = (at - below).as(real_type(type_));
    const Value mixed = (low * (weight * -1 + 1)) + (high * weight);
    return {graph, graph.reordered((weight.equals(0) | (low.equals(high) & ~weight.call("isnan"))).choose(low, mixed),
                                   low.dims())};
  }

  Value x_;
  Edges edges_;
  MissingPositions missing_;
  std::vector<std::pair<DimId, Value>> axes_;
  DType type_;
};

TermId interp(const OpCall& call) {
  call.expect(1, 1);
  if (call.keywords.size() > 8) fail("interp takes at most 6 dims");
  return Interpolator(call, call.array(call.operands[0])).result();
}

// Floating-point numbers of two widths are compared in the narrower, so that rounding does not part them.
DType type_to_compare(const Value& a, const Value& b) {
  if (is_inexact(a.type()) && is_inexact(b.type())) return size_of(a.type()) < size_of(b.type()) ? a.type() : b.type();
  return promote(a.type(), b.type());
}

// Of each wanted value along the coordinates' one dim, or -1.
Value positions_by_value(const Value& coordinates, const Value& wanted) {
  Graph& graph = coordinates.graph();
  const DimId dim = coordinates.dims()[0];
  const Value key = key_for_ties(wanted);
  if (graph.size_of({dim}) == 0) return key.as(DType::kInt64);
  const Sorted table = sorted_pairs(graph, key_for_ties(coordinates), graph.index(dim), {dim}, dim);
  const Positions rank{{dim, rank_among({graph, table.keys}, dim, key, false)}};
  return key.equals(Value(graph, picked(graph, table.keys, rank)))
      .choose(Value(graph, picked(graph, table.items, rank)), -1);
}

bool has_meridians(const Graph& graph, DimId dim) {
  const auto grid = coordinates_of(graph, dim);
  if (!grid || size_of(*grid) == 0 || !is_longitude(*grid, graph.program().dims[dim].name)) return false;
  const NumberReader values(unpacked(*grid).source);
  return is_within_a_turn(to_double(values[0]), to_double(values[values.size() - 1]));
}

// From 0 to 360, and rounded as `type` would store it there.
Value meridian_of(const Value& longitude, DType type) {
  return (longitude.as(DType::kFloat64) % static_cast<double>(kTurn)).as(is_inexact(type) ? type : DType::kFloat64);
}

TermId sel(const OpCall& call) {
  call.expect(1, 1);
  Graph& graph = call.graph;
  const Value x(graph, call.array(call.operands[0]));
  Positions positions;
  MissingPositions missing;
  for (const Operand* given : indexers(call, x)) {
    const DimId dim = checked(given->keyword_dim);
    const Direction direction = call.direction_along(dim);
    if (direction == Direction::kMixed)
      given->refuse(fmt::format(
          "this value is reordered or only partly flipped along '{}', so it has no coordinates there", given->keyword));
    if (has_rival_coordinates(call, dim))
      given->refuse(fmt::format("'{}' has the inputs' coordinates and the job's own; pick by position, with take",
                                given->keyword));
    Value coordinates(graph, given->coordinates());
    if (direction == Direction::kReversed)
      coordinates = {graph,
                     picked(graph, coordinates, {{dim, size_value(graph, {dim}) - 1 - index_along(graph, dim)}})};
    const Value wanted = position_of(call, *given, missing);
    const DType type = type_to_compare(coordinates, wanted);
    Value at = positions_by_value(coordinates.as(type), wanted.as(type));
    if (has_meridians(graph, dim)) {
      at = (at < 0).choose(positions_by_value(meridian_of(coordinates, type), meridian_of(wanted, type)), at);
      graph.program().corrections.insert(Correction::kLongitudes);
    }
    positions.emplace_back(dim, at);
  }
  const TermId nothing = python_number(graph, NAN);
  return missing.blanked(picked(graph, x, positions, {Boundary::kConstant, nothing}), nothing);
}

// What picks from a dim decides how the result runs along it. `is_list` says whether positions along that same dim
// reorder it.
template <class IsList>
Directions picked_directions(const OpCall& call, const IsList& is_list) {
  Directions all = merged_directions(call.operands);
  for (const Operand& given : call.keywords) {
    if (given.keyword_dim) all.erase(*given.keyword_dim);
    merge_directions(all, merged_directions({&given, 1}));
    if (given.keyword_dim && given.value && is_list(given) &&
        call.graph[call.value(given)].dims == Dims{*given.keyword_dim})
      all[*given.keyword_dim] = Direction::kMixed;
  }
  return all;
}

Directions taken_directions(const OpCall& call) {
  return picked_directions(call, [](const Operand&) { return true; });
}

Directions interpolated_directions(const OpCall& call) {
  return picked_directions(call, [](const Operand&) { return false; });
}

Directions selected_directions(const OpCall& call) {
  return picked_directions(call, [](const Operand& given) { return given.coordinate_field.empty(); });
}

TermId compress(const OpCall& call) {
  call.expect(1, SIZE_MAX);
  Graph& graph = call.graph;
  const TermId x = call.array(call.operands[0]);
  const Operand& where = call.required("where");
  const TermId condition = cast(graph, call.array_beside(x, where), DType::kBool);
  const TermId both = graph.broadcast(x, joined(graph[x].dims, graph[condition].dims));
  const Dims dims = call.operands.size() == 1 ? graph[condition].dims : call.dims_of(both, 1);
  // Without a list of dims, it goes by the order of the condition's.
  if (call.operands.size() == 1 && graph.program().has_reordered)
    graph.program().corrections.insert(Correction::kDimOrder);
  if (const Dims others = without(graph[condition].dims, dims); !others.empty())
    where.refuse(fmt::format("the condition has {}, so list that among the dims, or reduce over it",
                             graph.program().names_of(others)));
  if (dims.empty() || !std::ranges::all_of(dims, [&](DimId dim) { return graph.program().dims[dim].is_named(); }))
    fail("compress needs dims with names, as in {}", call.operation.usage);
  const DimId into = call.new_dim(both, call.required("into"));
  const Value place(graph, places_where(call, where, condition, dims, into));
  Positions positions;
  for (auto dim = dims.begin(); dim != dims.end(); ++dim) {
    const Value along = dim + 1 == dims.end() ? place : place / size_value(graph, {dim + 1, dims.end()});
    positions.emplace_back(*dim, dim == dims.begin() ? along : along % size_value(graph, {*dim}));
  }
  return graph.reordered(picked(graph, x, positions), replaced(graph[both].dims, dims, {into}));
}

}  // namespace

void add_take(Registry& registry) {
  registry.push_back({.name = "take",
                      .usage = "take(x, DIM=POSITIONS, ...)",
                      .build = take,
                      .keywords = {"mode", "fill"},
                      .takes_dims_as_keywords = true,
                      .directions = taken_directions});
  registry.push_back({.name = "interp",
                      .usage = "interp(x, DIM=POSITIONS, ...)",
                      .build = interp,
                      .keywords = {"mode", "fill"},
                      .takes_dims_as_keywords = true,
                      .directions = interpolated_directions});
  registry.push_back({.name = "sel",
                      .usage = "sel(x, DIM=COORDINATES, ...)",
                      .build = sel,
                      .takes_dims_as_keywords = true,
                      .directions = selected_directions});
  registry.push_back(
      {"compress", "compress(x, DIM, ..., where=CONDITION, into=NEW_DIM)", compress, false, {"where", "into"}});
}

}  // namespace ferry::detail::ops
