#include "ops/conversion.hpp"

#include <array>
#include <cmath>

#include "core/checked.hpp"

namespace ferry::detail::ops {
namespace {

Number unchanged(DType /*type*/, std::span<const Number> operands) { return operands[0]; }

constexpr Primitive kCast{"fx::to<_T>(_1)", 1, unchanged, {}, Opcode::kCast};
constexpr Primitive kComplexFromParts{"_T{_1, _2}"};

}  // namespace

DType common_type(const Graph& graph, const std::vector<TermId>& ids, DType (*widen)(DType)) {
  std::optional<DType> strong;
  std::optional<DType> widened;
  DType weak = DType::kBool;
  for (const TermId id : ids) {
    const DType type = graph[id].type;
    if (graph[id].weak) {
      weak = promote(weak, type);
      continue;
    }
    strong = promote(strong.value_or(type), type);
    const DType wide = widen == nullptr ? type : widen(type);
    widened = promote(widened.value_or(wide), wide);
  }
  if (strong && category(weak) <= category(*strong)) return checked(widened);
  if (strong && is_complex(weak) && is_inexact(*strong)) return promote(checked(widened), DType::kComplex64);
  return widen == nullptr ? weak : widen(weak);
}

TermId cast(Graph& graph, TermId id, DType type) {
  const Term& term = graph[id];
  if (term.type == type && !term.weak) return id;
  if (term.form == Term::Form::kConstant) {
    // A constant keeps the number that it was given, which its own type may round.
    const Number value = term.weak ? term.number : to_number(to_element(term.number, term.type).value(), term.type);
    if (!std::isnan(to_double(value)) && to_element(value, type) != to_element(term.number, type))
      graph.program().corrections.insert(Correction::kCastOfConstant);
    // Through a double, a long integer would be rounded twice.
    const bool is_long = !term.weak && is_integer(term.type) && std::abs(to_double(value)) > 0x1p53 && is_inexact(type);
    if (to_element(value, type) && !is_long) return graph.constant(value, type, false, term.literal);
    if (term.weak && is_integer(type) && is_integer(term.type))
      fail("{} does not fit {}", to_string(term.number), name_of(type));
    if (term.weak)
      return cast(graph, graph.constant(to_double(term.number), DType::kFloat64, false, term.literal), type);
  }
  if (is_inexact(term.type) && is_integer(type)) graph.program().corrections.insert(Correction::kGpuCast);
  return graph.apply(type, type == DType::kFloat16 ? kIdentity : kCast, {id});  // Every float16 is rounded anyway.
}

TermId as_array(Graph& graph, TermId value, ArrayId id) {
  const Array& array = graph.program().arrays[id];
  value = cast(graph, graph.lined_up(value, array.seen_dims()), array.type);
  const Dims& dims = graph[value].dims;
  if (!without(dims, array.dims).empty()) {
    fail("this value has the dims {}, but '{}' has only {}; reduce over the others", graph.program().names_of(dims),
         array.shown_name(), graph.program().names_of(array.dims));
  }
  return graph.broadcast(value, array.seen_dims());
}

TermId python_number(Graph& graph, const Number& number, bool literal, bool is_truth) {
  const DType type = is_truth                                  ? DType::kBool
                     : std::holds_alternative<Integer>(number) ? DType::kInt64
                                                               : DType::kFloat64;
  return graph.constant(number, type, true, literal);
}

TermId python_complex(Graph& graph, TermId real, TermId imaginary) {
  return graph.weakened(graph.apply(DType::kComplex128, kComplexFromParts, {real, imaginary}));
}

}  // namespace ferry::detail::ops
