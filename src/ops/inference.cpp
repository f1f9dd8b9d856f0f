#include "ops/inference.hpp"

#include "core/promotion.hpp"
#include "lower/implementation.hpp"

namespace ferry::detail::ops {
namespace {

Bounds spanning(std::initializer_list<Integer> values) { return {std::min(values), std::max(values)}; }

Integer divided_down(Integer a, Integer b) { return (a / b) - (a % b < 0 ? 1 : 0); }

// As if nothing wrapped.
std::optional<Bounds> bounds_of_function(Opcode opcode, const std::vector<Bounds>& operands) {
  const auto [a, b] = operands.front();
  const auto [c, d] = operands.back();
  switch (opcode) {
    case Opcode::kCopy:
    case Opcode::kCast:
      return operands[0];
    case Opcode::kNegative:
      return Bounds{-b, -a};
    case Opcode::kAbsolute:
      return Bounds{0, std::max(-a, b)};
    case Opcode::kWhere:
      return spanning({operands[1].least, operands[1].most, c, d});
    case Opcode::kAdd:
      return Bounds{a + c, b + d};
    case Opcode::kSubtract:
      return Bounds{a - d, b - c};
    case Opcode::kMinimum:
      return Bounds{std::min(a, c), std::min(b, d)};
    case Opcode::kMaximum:
      return Bounds{std::max(a, c), std::max(b, d)};
    default:
      break;
  }
  if (opcode == Opcode::kMultiply && std::max({-a, b, -c, d}) <= INT64_MAX)
    return spanning({a * c, a * d, b * c, b * d});
  if (opcode == Opcode::kFloorDivide && c > 0)
    return spanning({divided_down(a, c), divided_down(a, d), divided_down(b, c), divided_down(b, d)});
  if (opcode == Opcode::kRemainder && c > 0) return Bounds{0, d - 1};
  if (opcode == Opcode::kRightShift && a >= 0 && c >= 0 && c < 64) return Bounds{0, b >> c};
  if (opcode == Opcode::kBitwiseAnd && (a >= 0 || c >= 0)) return Bounds{0, a < 0 ? d : c < 0 ? b : std::min(b, d)};
  return std::nullopt;
}

// The range in which a type has every whole number.
Bounds exact_in(DType type) {
  if (!is_inexact(type)) return bounds_of(type);
  const Integer most = Integer{1} << (type == DType::kFloat16 ? 11U : type == DType::kFloat32 ? 24U : 53U);
  return {-most, most};
}

std::optional<Bounds> bounds_of_result(const Graph& graph, const HeavyNode& node) {
  if (node.primitive->only_moves_elements) return graph.inferred()[node.operands[0]].bounds;
  if (node.primitive->bounds == nullptr) return std::nullopt;
  std::vector<std::optional<Bounds>> operands;
  for (const TermId id : node.operands) operands.push_back(graph.inferred()[id].bounds);
  return node.primitive->bounds(graph, node, operands);
}

std::optional<Bounds> bounds_by_form(const Graph& graph, TermId id) {
  const Term& term = graph[id];
  if (term.form == Term::Form::kResult) return bounds_of_result(graph, graph.node_of(id));
  if (term.form == Term::Form::kIndex) return Bounds{0, std::max<Index>(0, graph.size_of(term.dims) - 1)};
  if (const auto whole = to_integer(term.number); whole && term.form == Term::Form::kConstant)
    return Bounds{*whole, *whole};
  if (term.opcode() == Opcode::kOther) return std::nullopt;
  std::vector<Bounds> operands;
  for (const TermId operand : term.operands) {
    const std::optional<Bounds>& known = graph.inferred()[operand].bounds;
    if (!known) return std::nullopt;
    operands.push_back(*known);
  }
  return bounds_of_function(term.opcode(), operands);
}

std::optional<Bounds> infer_bounds(const Graph& graph, TermId id) {
  const DType type = graph[id].type;
  if (is_complex(type)) return std::nullopt;
  const Bounds all = exact_in(type);
  if (const auto found = bounds_by_form(graph, id); found && all.includes(*found)) return found;
  return is_inexact(type) ? std::nullopt : std::optional(all);
}

bool infer_stored_truth(const Graph& graph, TermId id) {
  const Term& term = graph[id];
  if (term.type != DType::kInt8) return false;
  if (term.form == Term::Form::kLoad) {
    const auto found = graph.known().attributes.find(graph.program().arrays[term.array].name());
    return found != graph.known().attributes.end() && text_of(found->second, "dtype") == "bool";
  }
  if (term.form == Term::Form::kResult) {
    const HeavyNode& node = graph.node_of(id);
    return node.primitive->only_moves_elements && graph.inferred()[node.operands[0]].is_stored_truth;
  }
  const auto is_truth = [&](TermId operand) {
    const Term& given = graph[operand];
    const bool is_widened = given.opcode() == Opcode::kCast && graph[given.operands[0]].type == DType::kBool;
    return is_widened || graph.inferred()[operand].is_stored_truth;
  };
  const Opcode opcode = term.opcode();
  return (opcode == Opcode::kBitwiseAnd || opcode == Opcode::kBitwiseOr || opcode == Opcode::kBitwiseXor) &&
         std::ranges::all_of(term.operands, is_truth);
}

const Inferred& inferred_of(const Graph& graph, TermId id) {
  std::deque<Inferred>& all = graph.inferred();
  while (all.size() <= id) all.push_back({infer_bounds(graph, all.size()), infer_stored_truth(graph, all.size())});
  return all[id];
}

}  // namespace

std::optional<Bounds> bounds_of(const Graph& graph, TermId id) { return inferred_of(graph, id).bounds; }

bool is_stored_truth(const Graph& graph, TermId id) {
  return graph[id].type == DType::kInt8 && inferred_of(graph, id).is_stored_truth;
}

}  // namespace ferry::detail::ops
