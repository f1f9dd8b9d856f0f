#include "ops/algorithms/views.hpp"

#include "io/gathering.hpp"
#include "io/padding.hpp"
#include "io/selection.hpp"

namespace ferry::detail::ops {
namespace {

// Positions that people write are short, and looking at a whole chain for each gather would take quadratic time.
constexpr std::size_t kMostAffineTerms = 256;

/// A constant, and a factor for the index of each of some dims.
struct Affine {
  Integer constant = 0;
  std::map<DimId, Integer> factors;
};

std::optional<Affine> combined(Affine a, Integer times, const Affine& b, Integer b_times) {
  const auto is_small = [](Integer value) { return value < Integer{1} << 56U && value > -(Integer{1} << 56U); };
  a.constant = (a.constant * times) + (b.constant * b_times);
  for (auto& entry : a.factors) entry.second *= times;
  for (const auto& [dim, factor] : b.factors) a.factors[dim] += factor * b_times;
  const bool fits =
      is_small(a.constant) && std::ranges::all_of(a.factors, [&](const auto& f) { return is_small(f.second); });
  return fits ? std::optional(a) : std::nullopt;
}

std::optional<Affine> affine_of(const Term& term, const std::vector<Affine>& operands) {
  if (term.form == Term::Form::kIndex) return Affine{0, {{term.dims[0], 1}}};
  if (const auto whole = to_integer(term.number); whole && term.form == Term::Form::kConstant)
    return combined({*whole}, 1, {}, 0);
  const Opcode opcode = term.opcode();
  if (opcode == Opcode::kNegative) return combined(operands[0], -1, {}, 0);
  if (opcode == Opcode::kAdd) return combined(operands[0], 1, operands[1], 1);
  if (opcode == Opcode::kSubtract) return combined(operands[0], 1, operands[1], -1);
  for (const std::size_t i : {0, 1}) {
    if (opcode == Opcode::kMultiply && operands[i].factors.empty())
      return combined(operands[1 - i], operands[i].constant, {}, 0);
  }
  return std::nullopt;
}

// So that the planner cuts it along its base's chunks, and keeps those that several tiles want. `renamed` is the view's
// dim for each of the base's that it does not have.
void describe_chunks(Program& program, ArrayId id, ArrayId base_id, const std::map<DimId, DimId>& renamed) {
  const Array& base = program.arrays[base_id];
  Array& view = program.arrays[id];
  if (!base.stored || base.stored->chunk.empty()) return;
  view.stored = {view.shape, base.stored->type, Shape(view.shape.size(), 1), base.stored->chunk_bytes(), true};
  for (std::size_t i = 0; i < base.dims.size(); ++i) {
    const DimId dim = renamed.contains(base.dims[i]) ? renamed.at(base.dims[i]) : base.dims[i];
    if (const auto axis = std::ranges::find(view.dims, dim); axis != view.dims.end())
      view.stored->chunk[axis - view.dims.begin()] =
          std::clamp<Index>(program.dims[dim].size, 1, base.stored->chunk[i]);
  }
}

}  // namespace

std::optional<Stride> stride_of(const Graph& graph, TermId position) {
  std::size_t count = 0;
  graph.walk({&position, 1},
             [&](TermId) { return ++count > kMostAffineTerms ? Graph::Next::kStop : Graph::Next::kOperands; });
  if (count > kMostAffineTerms) return std::nullopt;
  std::map<TermId, Affine> known;
  for (const TermId id : graph.closure({position})) {
    std::vector<Affine> operands;
    for (const TermId operand : graph[id].operands) operands.push_back(known.at(operand));
    const auto affine = graph[id].type == DType::kInt64 ? affine_of(graph[id], operands) : std::nullopt;
    if (!affine) return std::nullopt;
    known[id] = *affine;
  }
  Affine affine = known.at(position);
  Dims dims = graph[position].dims;
  if (dims.size() > 2) return std::nullopt;
  const auto follows = [&] { return affine.factors[dims[0]] == affine.factors[dims[1]] * graph.size_of({dims[1]}); };
  if (dims.size() == 2 && !follows()) std::swap(dims[0], dims[1]);
  if (dims.size() == 2 && !follows()) return std::nullopt;
  return Stride{static_cast<Index>(affine.constant), dims.empty() ? 1 : static_cast<Index>(affine.factors[dims.back()]),
                dims};
}

ArrayId strided_view(Lowering& lowering, ArrayId base, DimId dim, const Stride& stride, Boundary boundary) {
  Graph& graph = lowering.graph();
  const Array array = graph.program().arrays[base];
  const auto axis = static_cast<std::size_t>(std::ranges::find(array.dims, dim) - array.dims.begin());
  Shape lengths;
  for (const DimId own : stride.dims) lengths.push_back(graph.size_of({own}));
  const PaddedRange range{stride.start, stride.step, volume(lengths), boundary};
  const auto open = [=](const View::Sources& bases) {
    const SourcePtr source = padded(bases[0], axis, range);
    return lengths.empty()       ? selected(source, axis, {.count = 1, .dropped = true})
           : lengths.size() == 1 ? source
                                 : with_axis_split(source, axis, lengths[0], lengths[1]);
  };
  const ArrayId view =
      lowering.view(array.type, replaced(array.dims, {dim}, stride.dims),
                    {{base}, open, View::Strided{axis, stride.start, stride.step, boundary}},
                    {static_cast<Index>(axis), stride.start, stride.step, static_cast<Index>(boundary)},
                    "the shifted or sliced values");
  describe_chunks(graph.program(), view, base,
                  stride.dims.size() == 1 ? std::map{std::pair{dim, stride.dims[0]}} : std::map<DimId, DimId>{});
  return view;
}

ArrayId gathered_view(Lowering& lowering, ArrayId base, const Positions& positions) {
  Graph& graph = lowering.graph();
  const Array array = graph.program().arrays[base];
  Dims dims;
  for (const auto& entry : positions) dims = joined(dims, graph[entry.second].dims);
  // Where the positions vary along a dim that the array keeps, that is picked too.
  std::vector<std::size_t> axes;
  Dims removed;
  std::optional<Value> place;
  for (std::size_t axis = 0; axis < array.dims.size(); ++axis) {
    const DimId dim = array.dims[axis];
    const auto given = std::ranges::find(positions, dim, &Positions::value_type::first);
    if (given == positions.end() && !contains(dims, dim)) continue;
    const Value at(graph, given == positions.end() ? graph.index(dim) : given->second);
    place = place ? (*place * size_value(graph, {dim})) + at : at;
    axes.push_back(axis);
    removed.push_back(dim);
  }
  if (!place) return base;
  dims = lowering.natural_order({*place});
  const ArrayId places = lowering.stored(*place, dims);
  const auto most_bytes =
      std::clamp<std::size_t>(lowering.machine().budget.window_bytes(), kMaxElementBytes, kConversionBytes);
  const auto open = [=](const View::Sources& bases) { return gathered(bases[0], axes, bases[1], most_bytes); };
  const Dims before(array.dims.begin(), array.dims.begin() + static_cast<Index>(axes.front()));
  const ArrayId view =
      lowering.view(array.type, joined(joined(before, dims), without(array.dims, removed)),
                    {{base, places}, open, View::Gathered{axes}}, {axes.begin(), axes.end()}, "the gathered values");
  describe_chunks(graph.program(), view, base, {});
  return view;
}

}  // namespace ferry::detail::ops
