// NumPy's operators, universal functions and casts.
#include "ops/elementwise.hpp"
#include "core/promotion.hpp"
#include "ops/conversion.hpp"

namespace ferry::detail::ops {
namespace {

constexpr unsigned kBits = kBools | kIntegers;
constexpr unsigned kReals = kIntegers | kFloats;
constexpr unsigned kInexacts = kFloats | kComplexes;
constexpr unsigned kNumbers = kReals | kComplexes;
constexpr unsigned kAll = kBools | kNumbers;

constexpr std::array kFunctions{
    FERRY_FUNCTION("add", 2, kAll, kCommon, kSame, 1, fx::add(_1, _2)).is(Opcode::kAdd),
    FERRY_FUNCTION("multiply", 2, kAll, kCommon, kSame, 1, fx::multiply(_1, _2)).is(Opcode::kMultiply),
    FERRY_FUNCTION("minimum", 2, kAll, kCommon, kSame, 1, fx::minimum(_1, _2)).is(Opcode::kMinimum),
    FERRY_FUNCTION("maximum", 2, kAll, kCommon, kSame, 1, fx::maximum(_1, _2)).is(Opcode::kMaximum),
    FERRY_FUNCTION("fmin", 2, kAll, kCommon, kSame, 1, fx::fmin(_1, _2)),
    FERRY_FUNCTION("fmax", 2, kAll, kCommon, kSame, 1, fx::fmax(_1, _2)),
    FERRY_FUNCTION("subtract", 2, kNumbers, kCommon, kSame, 1, fx::subtract(_1, _2)).is(Opcode::kSubtract),
    FERRY_FUNCTION("negative", 1, kNumbers, kCommon, kSame, 1, fx::negative(_1)).is(Opcode::kNegative),
    FERRY_FUNCTION("positive", 1, kNumbers, kCommon, kSame, 1, fx::positive(_1)),
    FERRY_FUNCTION("sign", 1, kNumbers, kCommon, kSame, 1, fx::sign(_1)).by_hypot(kComplexes),
    FERRY_FUNCTION("divide", 2, kInexacts, kQuotient, kSame, 8, fx::divide(_1, _2)),
    FERRY_FUNCTION("floor_divide", 2, kReals, kAtLeastInt8, kSame, 8, fx::floor_divide(_1, _2))
        .is(Opcode::kFloorDivide),
    FERRY_FUNCTION("remainder", 2, kReals, kAtLeastInt8, kSame, 8, fx::remainder(_1, _2)).is(Opcode::kRemainder),
    FERRY_FUNCTION("fmod", 2, kReals, kAtLeastInt8, kSame, 8, fx::fmod(_1, _2)),
    FERRY_FUNCTION("power", 2, kNumbers, kAtLeastInt8, kSame, 8, fx::power(_1, _2))
        .is(Opcode::kPower)
        .by_hypot(kComplexes),
    FERRY_FUNCTION("left_shift", 2, kIntegers, kAtLeastInt8, kSame, 1, fx::left_shift(_1, _2)),
    FERRY_FUNCTION("right_shift", 2, kIntegers, kAtLeastInt8, kSame, 1, fx::right_shift(_1, _2))
        .is(Opcode::kRightShift),
    FERRY_FUNCTION("bitwise_and", 2, kBits, kCommon, kSame, 1, fx::bitwise_and(_1, _2)).is(Opcode::kBitwiseAnd),
    FERRY_FUNCTION("bitwise_or", 2, kBits, kCommon, kSame, 1, fx::bitwise_or(_1, _2)).is(Opcode::kBitwiseOr),
    FERRY_FUNCTION("bitwise_xor", 2, kBits, kCommon, kSame, 1, fx::bitwise_xor(_1, _2)).is(Opcode::kBitwiseXor),
    FERRY_FUNCTION("invert", 1, kBits, kCommon, kSame, 1, fx::invert(_1)),
    FERRY_FUNCTION("equal", 2, kAll, kCommon, kBool, 1, fx::equal(_1, _2)),
    FERRY_FUNCTION("not_equal", 2, kAll, kCommon, kBool, 1, fx::not_equal(_1, _2)),
    FERRY_FUNCTION("less", 2, kAll, kCommon, kBool, 1, fx::less(_1, _2)),
    FERRY_FUNCTION("less_equal", 2, kAll, kCommon, kBool, 1, fx::less_equal(_1, _2)),
    FERRY_FUNCTION("greater", 2, kAll, kCommon, kBool, 1, fx::greater(_1, _2)),
    FERRY_FUNCTION("greater_equal", 2, kAll, kCommon, kBool, 1, fx::greater_equal(_1, _2)),
    FERRY_FUNCTION("logical_and", 2, kBools, kTruth, kSame, 1, fx::logical_and(_1, _2)),
    FERRY_FUNCTION("logical_or", 2, kBools, kTruth, kSame, 1, fx::logical_or(_1, _2)),
    FERRY_FUNCTION("logical_xor", 2, kBools, kTruth, kSame, 1, fx::logical_xor(_1, _2)),
    FERRY_FUNCTION("logical_not", 1, kBools, kTruth, kSame, 1, fx::logical_not(_1)),
    FERRY_FUNCTION("isnan", 1, kInexacts, kInexact, kBool, 1, fx::isnan(_1)),
    FERRY_FUNCTION("isinf", 1, kInexacts, kInexact, kBool, 1, fx::isinf(_1)),
    FERRY_FUNCTION("isfinite", 1, kInexacts, kInexact, kBool, 1, fx::isfinite(_1)),
    FERRY_FUNCTION("signbit", 1, kFloats, kInexact, kBool, 1, fx::signbit(_1)),
    FERRY_FUNCTION("absolute", 1, kAll, kCommon, kReal, 1, fx::absolute(_1)).is(Opcode::kAbsolute).by_hypot(kComplexes),
    FERRY_FUNCTION("real", 1, kAll, kCommon, kReal, 1, fx::real(_1)),
    FERRY_FUNCTION("imag", 1, kAll, kCommon, kReal, 1, fx::imag(_1)),
    FERRY_FUNCTION("square", 1, kNumbers, kAtLeastInt8, kSame, 1, fx::square(_1)),
    FERRY_FUNCTION("conjugate", 1, kNumbers, kAtLeastInt8, kSame, 1, fx::conjugate(_1)),
    FERRY_FUNCTION("floor", 1, kBools | kReals, kCommon, kSame, 1, fx::floor(_1)),
    FERRY_FUNCTION("ceil", 1, kBools | kReals, kCommon, kSame, 1, fx::ceil(_1)),
    FERRY_FUNCTION("trunc", 1, kBools | kReals, kCommon, kSame, 1, fx::trunc(_1)),
    FERRY_FUNCTION("round", 1, kNumbers, kCommon, kSame, 1, fx::round(_1)),
    FERRY_FUNCTION("rint", 1, kInexacts, kInexact, kSame, 1, fx::rint(_1)),
    FERRY_FUNCTION("degrees", 1, kFloats, kInexact, kSame, 1, fx::degrees(_1)),
    FERRY_FUNCTION("radians", 1, kFloats, kInexact, kSame, 1, fx::radians(_1)),
    FERRY_FUNCTION("copysign", 2, kFloats, kInexact, kSame, 1, fx::copysign(_1, _2)),
    FERRY_FUNCTION("angle", 1, kInexacts, kInexact, kReal, 8, fx::angle(_1)).is(Opcode::kAngle),
    FERRY_FUNCTION("sqrt", 1, kInexacts, kInexact, kSame, 8, fx::sqrt(_1)).by_hypot(kComplexes),
    FERRY_FUNCTION("exp", 1, kInexacts, kInexact, kSame, 8, fx::exp(_1)),
    FERRY_FUNCTION("log", 1, kInexacts, kInexact, kSame, 8, fx::log(_1)).by_hypot(kComplexes),
    FERRY_FUNCTION("log2", 1, kInexacts, kInexact, kSame, 8, fx::log2(_1)).by_hypot(kComplexes),
    FERRY_FUNCTION("log10", 1, kInexacts, kInexact, kSame, 8, fx::log10(_1)).by_hypot(kComplexes),
    FERRY_FUNCTION("sin", 1, kInexacts, kInexact, kSame, 8, fx::sin(_1)),
    FERRY_FUNCTION("cos", 1, kInexacts, kInexact, kSame, 8, fx::cos(_1)),
    FERRY_FUNCTION("tan", 1, kInexacts, kInexact, kSame, 8, fx::tan(_1)),
    FERRY_FUNCTION("sinh", 1, kInexacts, kInexact, kSame, 8, fx::sinh(_1)),
    FERRY_FUNCTION("cosh", 1, kInexacts, kInexact, kSame, 8, fx::cosh(_1)),
    FERRY_FUNCTION("tanh", 1, kInexacts, kInexact, kSame, 8, fx::tanh(_1)),
    FERRY_FUNCTION("cbrt", 1, kFloats, kInexact, kSame, 8, fx::cbrt(_1)),
    FERRY_FUNCTION("exp2", 1, kFloats, kInexact, kSame, 8, fx::exp2(_1)),
    FERRY_FUNCTION("expm1", 1, kFloats, kInexact, kSame, 8, fx::expm1(_1)),
    FERRY_FUNCTION("log1p", 1, kFloats, kInexact, kSame, 8, fx::log1p(_1)),
    FERRY_FUNCTION("arcsin", 1, kFloats, kInexact, kSame, 8, fx::arcsin(_1)),
    FERRY_FUNCTION("arccos", 1, kFloats, kInexact, kSame, 8, fx::arccos(_1)),
    FERRY_FUNCTION("arctan", 1, kFloats, kInexact, kSame, 8, fx::arctan(_1)),
    FERRY_FUNCTION("arcsinh", 1, kFloats, kInexact, kSame, 8, fx::arcsinh(_1)),
    FERRY_FUNCTION("arccosh", 1, kFloats, kInexact, kSame, 8, fx::arccosh(_1)),
    FERRY_FUNCTION("arctanh", 1, kFloats, kInexact, kSame, 8, fx::arctanh(_1)),
    FERRY_FUNCTION("erf", 1, kFloats, kInexact, kSame, 8, fx::erf(_1)),
    FERRY_FUNCTION("erfc", 1, kFloats, kInexact, kSame, 8, fx::erfc(_1)),
    FERRY_FUNCTION("arctan2", 2, kFloats, kInexact, kSame, 8, fx::arctan2(_1, _2)),
    FERRY_FUNCTION("hypot", 2, kFloats, kInexact, kSame, 8, fx::hypot(_1, _2)).by_hypot(kFloats),
};

const std::map<std::string_view, std::string>& aliases() {
  static const std::map<std::string_view, std::string> names{
      {"absolute", "abs"},  {"conjugate", "conj"},  {"remainder", "mod"},  {"power", "pow"},     {"arcsin", "asin"},
      {"arccos", "acos"},   {"arctan", "atan"},     {"arctan2", "atan2"},  {"arcsinh", "asinh"}, {"arccosh", "acosh"},
      {"arctanh", "atanh"}, {"radians", "deg2rad"}, {"degrees", "rad2deg"}};
  return names;
}

constexpr Primitive kWhere{
    "fx::where(_1, _2, _3)",
    1,
    [](DType, std::span<const Number> operands) { return operands[to_double(operands[0]) != 0 ? 1 : 2]; },
    {},
    Opcode::kWhere};

TermId where(Graph& graph, const std::vector<TermId>& operands) {
  const DType type = common_type(graph, {operands[1], operands[2]});
  return graph.apply(
      type, kWhere,
      {cast(graph, operands[0], DType::kBool), cast(graph, operands[1], type), cast(graph, operands[2], type)});
}

TermId clip(Graph& graph, const std::vector<TermId>& operands) {
  const DType type = common_type(graph, operands);
  TermId value = cast(graph, operands[0], type);
  for (const std::size_t i : {1, 2}) {
    // A bound beyond an integer type's range is no bound.
    const Term& bound = graph[operands[i]];
    if (bound.weak && is_integer(type) && !to_element(bound.number, type) && (to_double(bound.number) < 0) == (i == 1))
      continue;
    value = apply(graph, i == 1 ? "maximum" : "minimum", {value, cast(graph, operands[i], type)});
  }
  return value;
}

constexpr Primitive kComplexOfParts{"_T{_1, _2}"};

// Unlike `x + y * 1j`, it keeps infinite parts and the signs of zeros.
TermId complex_of(Graph& graph, const std::vector<TermId>& parts) {
  const DType common = common_type(graph, parts, inexact_type);
  if (is_complex(common)) fail("complex takes two real parts, not {}", name_of(common));
  const DType type = promote(common, DType::kComplex64);
  const bool is_weak = graph[parts[0]].weak && graph[parts[1]].weak;
  const TermId result = graph.apply(type, kComplexOfParts,
                                    {cast(graph, parts[0], real_type(type)), cast(graph, parts[1], real_type(type))});
  return is_weak ? graph.weakened(result) : result;
}

Operation elementwise(const std::string& name, std::size_t arity,
                      const std::function<TermId(Graph&, const std::vector<TermId>&)>& of_values) {
  const auto build = [=](const OpCall& call) {
    std::vector<TermId> values;
    for (const Operand& operand : call.operands) values.push_back(call.value(operand));
    call.expect(arity, arity);
    return of_values(call.graph, values);
  };
  return {name, name + (arity == 1 ? "(x)" : arity == 2 ? "(x, y)" : "(x, y, z)"), build, true};
}

}  // namespace

void add_elementwise(Registry& registry) {
  for (const Function& function : kFunctions) {
    const auto of_values = [&function](Graph& graph, const std::vector<TermId>& values) {
      return apply_function(graph, function, values);
    };
    registry.push_back(elementwise(std::string(function.name), function.arity, of_values));
    if (const auto alias = aliases().find(function.name); alias != aliases().end())
      registry.push_back(elementwise(alias->second, function.arity, of_values));
  }
  for (const std::string& name : dtype_names()) {
    registry.push_back(
        elementwise(name, 1, [type = *find_dtype(name)](Graph& graph, const std::vector<TermId>& values) {
          return cast(graph, values[0], type);
        }));
  }
  registry.push_back(elementwise("where", 3, where));
  registry.push_back(elementwise("clip", 3, clip));
  registry.push_back(elementwise("complex", 2, complex_of));
}

}  // namespace ferry::detail::ops
