#include "ops/elementwise.hpp"

#include "core/promotion.hpp"
#include "ops/conversion.hpp"

namespace ferry::detail::ops {
namespace {

DType computing_type(const Graph& graph, Computing rule, const std::vector<TermId>& operands) {
  if (rule == Computing::kTruth) return DType::kBool;
  const DType type = common_type(graph, operands, rule == Computing::kInexact ? inexact_type : nullptr);
  if (rule == Computing::kQuotient && !is_inexact(type)) return DType::kFloat64;
  return rule == Computing::kAtLeastInt8 && type == DType::kBool ? DType::kInt8 : type;
}

constexpr Primitive kOrderOfIntegers{
    "fx::order(_1, _2)", 0, [](DType, std::span<const Number> operands) {
      return Number{Integer{operands[0] > operands[1]} - Integer{operands[0] < operands[1]}};
    }};

// NumPy compares any two integers exactly, even where no type holds both.
std::optional<TermId> compare_integers(Graph& graph, const Ufunc& function, std::vector<TermId> operands,
                                       DType common) {
  bool fits = is_integer(common);
  for (TermId& id : operands) {
    const Term& term = graph[id];
    if (is_inexact(term.type)) return std::nullopt;
    if (!term.weak) continue;
    fits = fits && to_element(term.number, common);
    id = cast(graph, id, to_double(term.number) < 0 ? DType::kInt64 : DType::kUint64);
  }
  if (fits || common == DType::kBool) return std::nullopt;
  return graph.apply(
      DType::kBool, function.primitive,
      {graph.apply(DType::kInt32, kOrderOfIntegers, operands), graph.constant(Integer{0}, DType::kInt32)});
}

// NumPy takes the same shortcuts.
std::optional<TermId> constant_power(Graph& graph, TermId base, const Term& exponent, DType type) {
  if (exponent.form != Term::Form::kConstant) return std::nullopt;
  const double power = to_double(exponent.number);
  if (is_integer(type) && power < 0)
    fail("an integer cannot be raised to a negative integer power; make one of them a float");
  base = cast(graph, base, type);
  if (power == 1) return base;
  if (power == 2) return apply(graph, "square", {base});
  if (power == 0.5) return apply(graph, "sqrt", {base});
  if (power == -1) return apply(graph, "divide", {graph.constant(Integer{1}, type), base});
  return std::nullopt;
}

}  // namespace

TermId apply_function(Graph& graph, const Ufunc& function, std::vector<TermId> operands) {
  const std::string_view name = function.name;
  if (function.primitive.opcode == Opcode::kAngle && graph[operands[0]].type == DType::kBool)
    operands[0] = cast(graph, operands[0], DType::kFloat64);
  const DType type = computing_type(graph, function.computing, operands);
  if ((function.kinds & kinds_of(type)) == 0) {
    Strings types;
    for (const TermId id : operands) types.emplace_back(name_of(graph[id].type));
    fail("{} does not take {}; {}", name, join(types, " and "),
         type == DType::kBool ? "use ~ or ^, or cast first, as in int8(x)"
         : is_complex(type)   ? "take real(x) or abs(x) first"
                              : "cast first, as in int64(x)");
  }

  std::optional<TermId> special;
  if (function.giving == Giving::kBool && function.arity == 2)
    special = compare_integers(graph, function, operands, type);
  if (function.primitive.opcode == Opcode::kPower)
    special = constant_power(graph, operands[0], graph[operands[1]], type);
  if (special) return *special;

  if ((function.kinds_by_hypot & kinds_of(type)) != 0) graph.program().corrections.insert(Correction::kGpuHypot);

  for (TermId& id : operands) id = cast(graph, id, type);
  const DType result = function.giving == Giving::kBool   ? DType::kBool
                       : function.giving == Giving::kReal ? real_type(type)
                                                          : type;
  return graph.apply(result, function.primitive, operands);
}

}  // namespace ferry::detail::ops
