#include "ops/algorithms/marked.hpp"

namespace ferry::detail::ops {
namespace {

constexpr Primitive kWithMarks{"fx::where(_2, _3, fx::to<_T>(_1))", 1, [](DType, std::span<const Number> operands) {
                                 return operands[to_double(operands[1]) != 0 ? 2 : 0];
                               }};

}  // namespace

TermId with_marks(const Marked& parts) {
  Graph& graph = parts.integers.graph();
  const DType type = parts.integers.type() == DType::kUint64 ? DType::kUint64 : DType::kInt64;
  return graph.apply(type, kWithMarks, {parts.integers, parts.is_missing, graph.constant(missing_mark(type), type)});
}

std::optional<Marked> parts_of_marked(Graph& graph, TermId id) {
  const Term& term = graph[id];
  if (term.primitive != &kWithMarks) return std::nullopt;
  return Marked{{graph, term.operands[0]}, {graph, term.operands[1]}};
}

Number missing_mark(DType type) { return type == DType::kUint64 ? Integer{UINT64_MAX} : Integer{INT64_MIN}; }

Value MissingPositions::note(const Value& positions) {
  const auto parts = parts_of_marked(positions.graph(), positions);
  if (!parts) return positions;
  where_ = where_ ? *where_ | parts->is_missing : parts->is_missing;
  return {positions.graph(),
          positions.graph().reordered(parts->is_missing.choose(0, parts->integers), positions.dims())};
}

TermId MissingPositions::blanked(TermId picked, TermId blank) const {
  if (!where_) return picked;
  Graph& graph = where_->graph();
  return graph.reordered(where_->choose(Value(graph, blank), Value(graph, picked)), graph[picked].dims);
}

}  // namespace ferry::detail::ops
