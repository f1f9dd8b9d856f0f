#include "ops/bounds.hpp"

#include "core/promotion.hpp"

namespace ferry::detail::ops {
namespace {

Bounds spanning(std::initializer_list<Integer> values) { return {std::min(values), std::max(values)}; }

Integer divided_down(Integer a, Integer b) { return (a / b) - (a % b < 0 ? 1 : 0); }

// As if nothing wrapped.
std::optional<Bounds> bounds_of_function(std::string_view code, const std::vector<Bounds>& operands) {
  const auto is = [&](std::string_view function) { return code.starts_with(function); };
  const auto [a, b] = operands[0];
  if (code == kIdentity.code || is("fx::to<")) return operands[0];
  if (is("fx::negative(")) return Bounds{-b, -a};
  if (is("fx::absolute(")) return Bounds{0, std::max(-a, b)};
  if (operands.size() < 2) return std::nullopt;
  const auto [c, d] = operands[1];
  if (is("fx::where(")) return spanning({c, d, operands[2].least, operands[2].most});
  if (is("fx::add(")) return Bounds{a + c, b + d};
  if (is("fx::subtract(")) return Bounds{a - d, b - c};
  if (is("fx::minimum(")) return Bounds{std::min(a, c), std::min(b, d)};
  if (is("fx::maximum(")) return Bounds{std::max(a, c), std::max(b, d)};
  if (is("fx::multiply(") && std::max({-a, b, -c, d}) <= INT64_MAX) return spanning({a * c, a * d, b * c, b * d});
  if (is("fx::floor_divide(") && c > 0)
    return spanning({divided_down(a, c), divided_down(a, d), divided_down(b, c), divided_down(b, d)});
  if (is("fx::remainder(") && c > 0) return Bounds{0, d - 1};
  if (is("fx::right_shift(") && a >= 0 && c >= 0 && c < 64) return Bounds{0, b >> c};
  if (is("fx::bitwise_and(") && (a >= 0 || c >= 0)) return Bounds{0, a < 0 ? d : c < 0 ? b : std::min(b, d)};
  return std::nullopt;
}

// The range in which a type has every whole number.
Bounds exact_in(DType type) {
  if (!is_inexact(type)) return bounds_of(type);
  const Integer most = Integer{1} << (type == DType::kFloat16 ? 11U : type == DType::kFloat32 ? 24U : 53U);
  return {-most, most};
}

}  // namespace

std::optional<Bounds> bounds_of(const Graph& graph, TermId id) {
  std::map<TermId, Bounds> known;
  for (const TermId part : graph.closure({id})) {
    const Term& term = graph[part];
    if (is_complex(term.type)) continue;
    std::vector<Bounds> operands;
    for (const TermId operand : term.operands) {
      if (known.contains(operand)) operands.push_back(known.at(operand));
    }
    std::optional<Bounds> found;
    if (const auto whole = to_integer(term.number); whole && term.form == Term::Form::kConstant)
      found = {*whole, *whole};
    if (term.form == Term::Form::kIndex) found = Bounds{0, std::max<Index>(0, graph.size_of(term.dims) - 1)};
    if (term.form == Term::Form::kApply && operands.size() == term.operands.size() && !operands.empty())
      found = bounds_of_function(term.primitive->code, operands);
    if (const Bounds all = exact_in(term.type); found && all.includes(*found)) {
      known[part] = *found;
    } else if (!is_inexact(term.type)) {
      known[part] = all;
    }
  }
  return known.contains(id) ? std::optional(known.at(id)) : std::nullopt;
}

}  // namespace ferry::detail::ops
