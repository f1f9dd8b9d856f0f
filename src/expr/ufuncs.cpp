#include "expr/ufuncs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>

#include "core/error.hpp"
#include "core/half.hpp"
#include "core/text.hpp"

// After the C library's headers, which a kernel gets from its prelude.
#include <ferry/compute_complex.h>

namespace ferry::detail {
namespace {

/// The host computes in the widest type of each kind, and its caller rounds or wraps the result.
template <unsigned kKinds, class Body>
Number evaluate_as(DType type, std::span<const Number> operands) {
  const auto in = [&]<class T>(T) {
    return as_number(Body()(from_number<T>(operands.front()), from_number<T>(operands.back())));
  };
  if constexpr ((kKinds & kBools) != 0) {
    if (type == DType::kBool) return in(bool{});
  }
  if constexpr ((kKinds & kIntegers) != 0) {
    if (!is_inexact(type)) return kind_of(type) == Kind::kUnsigned ? in(std::uint64_t{}) : in(std::int64_t{});
  }
  if constexpr ((kKinds & kFloats) != 0) return in(double{});
  return {};
}

template <unsigned kKinds, class Body>
constexpr Primitive primitive_from(std::string_view code, int cost, Body /*body*/) {
  return {code, cost, evaluate_as<kKinds, Body>};
}

/// `cost` is 1, or 8 for a function that is worth storing where it is broadcast. The expression is in `_1` and `_2`, is
/// compiled both into ferry and into kernels, and may call the `fx::` functions.
#define FERRY_UFUNC(name, arity, kinds, computing, giving, cost, ...)                                              \
  Ufunc {                                                                                                          \
    name, arity, kinds, Computing::computing, Giving::giving,                                                      \
        primitive_from<(kinds)>(#__VA_ARGS__, cost, [](auto _1, [[maybe_unused]] auto _2) { return __VA_ARGS__; }) \
  }

Number chosen(DType /*type*/, std::span<const Number> operands) {
  return operands[to_double(operands[0]) != 0 ? 1 : 2];
}

constexpr unsigned kBits = kBools | kIntegers;
constexpr unsigned kReals = kIntegers | kFloats;
constexpr unsigned kInexacts = kFloats | kComplexes;
constexpr unsigned kNumbers = kReals | kComplexes;
constexpr unsigned kAll = kBools | kNumbers;

constexpr std::array kUfuncs{
    FERRY_UFUNC("add", 2, kAll, kCommon, kSame, 1, fx::add(_1, _2)).is(Opcode::kAdd).written("+"),
    FERRY_UFUNC("multiply", 2, kAll, kCommon, kSame, 1, fx::multiply(_1, _2)).is(Opcode::kMultiply).written("*"),
    FERRY_UFUNC("minimum", 2, kAll, kCommon, kSame, 1, fx::minimum(_1, _2)).is(Opcode::kMinimum).reduced_by("min"),
    FERRY_UFUNC("maximum", 2, kAll, kCommon, kSame, 1, fx::maximum(_1, _2)).is(Opcode::kMaximum).reduced_by("max"),
    FERRY_UFUNC("fmin", 2, kAll, kCommon, kSame, 1, fx::fmin(_1, _2)),
    FERRY_UFUNC("fmax", 2, kAll, kCommon, kSame, 1, fx::fmax(_1, _2)),
    FERRY_UFUNC("subtract", 2, kNumbers, kCommon, kSame, 1, fx::subtract(_1, _2)).is(Opcode::kSubtract).written("-"),
    FERRY_UFUNC("negative", 1, kNumbers, kCommon, kSame, 1, fx::negative(_1)).is(Opcode::kNegative).written("-"),
    FERRY_UFUNC("positive", 1, kNumbers, kCommon, kSame, 1, fx::positive(_1)).written("+"),
    FERRY_UFUNC("sign", 1, kNumbers, kCommon, kSame, 1, fx::sign(_1)).by_hypot(kComplexes),
    FERRY_UFUNC("divide", 2, kInexacts, kQuotient, kSame, 8, fx::divide(_1, _2)).written("/"),
    FERRY_UFUNC("floor_divide", 2, kReals, kAtLeastInt8, kSame, 8, fx::floor_divide(_1, _2))
        .is(Opcode::kFloorDivide)
        .written("//"),
    FERRY_UFUNC("remainder", 2, kReals, kAtLeastInt8, kSame, 8, fx::remainder(_1, _2))
        .is(Opcode::kRemainder)
        .written("%")
        .also("mod"),
    FERRY_UFUNC("fmod", 2, kReals, kAtLeastInt8, kSame, 8, fx::fmod(_1, _2)),
    FERRY_UFUNC("power", 2, kNumbers, kAtLeastInt8, kSame, 8, fx::power(_1, _2))
        .is(Opcode::kPower)
        .by_hypot(kComplexes)
        .written("**")
        .also("pow"),
    FERRY_UFUNC("left_shift", 2, kIntegers, kAtLeastInt8, kSame, 1, fx::left_shift(_1, _2)).written("<<"),
    FERRY_UFUNC("right_shift", 2, kIntegers, kAtLeastInt8, kSame, 1, fx::right_shift(_1, _2))
        .is(Opcode::kRightShift)
        .written(">>"),
    FERRY_UFUNC("bitwise_and", 2, kBits, kCommon, kSame, 1, fx::bitwise_and(_1, _2))
        .is(Opcode::kBitwiseAnd)
        .written("&"),
    FERRY_UFUNC("bitwise_or", 2, kBits, kCommon, kSame, 1, fx::bitwise_or(_1, _2)).is(Opcode::kBitwiseOr).written("|"),
    FERRY_UFUNC("bitwise_xor", 2, kBits, kCommon, kSame, 1, fx::bitwise_xor(_1, _2))
        .is(Opcode::kBitwiseXor)
        .written("^"),
    FERRY_UFUNC("invert", 1, kBits, kCommon, kSame, 1, fx::invert(_1)).written("~").is(Opcode::kInvert),
    FERRY_UFUNC("equal", 2, kAll, kCommon, kBool, 1, fx::equal(_1, _2)).written("=="),
    FERRY_UFUNC("not_equal", 2, kAll, kCommon, kBool, 1, fx::not_equal(_1, _2)).written("!="),
    FERRY_UFUNC("less", 2, kAll, kCommon, kBool, 1, fx::less(_1, _2)).written("<"),
    FERRY_UFUNC("less_equal", 2, kAll, kCommon, kBool, 1, fx::less_equal(_1, _2)).written("<="),
    FERRY_UFUNC("greater", 2, kAll, kCommon, kBool, 1, fx::greater(_1, _2)).written(">"),
    FERRY_UFUNC("greater_equal", 2, kAll, kCommon, kBool, 1, fx::greater_equal(_1, _2)).written(">="),
    FERRY_UFUNC("logical_and", 2, kBools, kTruth, kSame, 1, fx::logical_and(_1, _2)).written("and"),
    FERRY_UFUNC("logical_or", 2, kBools, kTruth, kSame, 1, fx::logical_or(_1, _2)).written("or"),
    FERRY_UFUNC("logical_xor", 2, kBools, kTruth, kSame, 1, fx::logical_xor(_1, _2)),
    FERRY_UFUNC("logical_not", 1, kBools, kTruth, kSame, 1, fx::logical_not(_1)).written("not"),
    FERRY_UFUNC("isnan", 1, kInexacts, kInexact, kBool, 1, fx::isnan(_1)),
    FERRY_UFUNC("isinf", 1, kInexacts, kInexact, kBool, 1, fx::isinf(_1)),
    FERRY_UFUNC("isfinite", 1, kInexacts, kInexact, kBool, 1, fx::isfinite(_1)),
    FERRY_UFUNC("signbit", 1, kFloats, kInexact, kBool, 1, fx::signbit(_1)),
    FERRY_UFUNC("absolute", 1, kAll, kCommon, kReal, 1, fx::absolute(_1))
        .is(Opcode::kAbsolute)
        .by_hypot(kComplexes)
        .also("abs"),
    FERRY_UFUNC("real", 1, kAll, kCommon, kReal, 1, fx::real(_1)),
    FERRY_UFUNC("imag", 1, kAll, kCommon, kReal, 1, fx::imag(_1)),
    FERRY_UFUNC("square", 1, kNumbers, kAtLeastInt8, kSame, 1, fx::square(_1)).is(Opcode::kSquare),
    FERRY_UFUNC("conjugate", 1, kNumbers, kAtLeastInt8, kSame, 1, fx::conjugate(_1)).also("conj"),
    FERRY_UFUNC("floor", 1, kBools | kReals, kCommon, kSame, 1, fx::floor(_1)).is(Opcode::kRounding),
    FERRY_UFUNC("ceil", 1, kBools | kReals, kCommon, kSame, 1, fx::ceil(_1)).is(Opcode::kRounding),
    FERRY_UFUNC("trunc", 1, kBools | kReals, kCommon, kSame, 1, fx::trunc(_1)).is(Opcode::kRounding),
    FERRY_UFUNC("round", 1, kNumbers, kCommon, kSame, 1, fx::round(_1)).is(Opcode::kRounding),
    FERRY_UFUNC("rint", 1, kInexacts, kInexact, kSame, 1, fx::rint(_1)),
    FERRY_UFUNC("degrees", 1, kFloats, kInexact, kSame, 1, fx::degrees(_1)).also("rad2deg"),
    FERRY_UFUNC("radians", 1, kFloats, kInexact, kSame, 1, fx::radians(_1)).also("deg2rad"),
    FERRY_UFUNC("copysign", 2, kFloats, kInexact, kSame, 1, fx::copysign(_1, _2)),
    FERRY_UFUNC("angle", 1, kInexacts, kInexact, kReal, 8, fx::angle(_1)).is(Opcode::kAngle),
    FERRY_UFUNC("sqrt", 1, kInexacts, kInexact, kSame, 8, fx::sqrt(_1)).by_hypot(kComplexes),
    FERRY_UFUNC("exp", 1, kInexacts, kInexact, kSame, 8, fx::exp(_1)),
    FERRY_UFUNC("log", 1, kInexacts, kInexact, kSame, 8, fx::log(_1)).by_hypot(kComplexes),
    FERRY_UFUNC("log2", 1, kInexacts, kInexact, kSame, 8, fx::log2(_1)).by_hypot(kComplexes),
    FERRY_UFUNC("log10", 1, kInexacts, kInexact, kSame, 8, fx::log10(_1)).by_hypot(kComplexes),
    FERRY_UFUNC("sin", 1, kInexacts, kInexact, kSame, 8, fx::sin(_1)),
    FERRY_UFUNC("cos", 1, kInexacts, kInexact, kSame, 8, fx::cos(_1)),
    FERRY_UFUNC("tan", 1, kInexacts, kInexact, kSame, 8, fx::tan(_1)),
    FERRY_UFUNC("sinh", 1, kInexacts, kInexact, kSame, 8, fx::sinh(_1)),
    FERRY_UFUNC("cosh", 1, kInexacts, kInexact, kSame, 8, fx::cosh(_1)),
    FERRY_UFUNC("tanh", 1, kInexacts, kInexact, kSame, 8, fx::tanh(_1)),
    FERRY_UFUNC("cbrt", 1, kFloats, kInexact, kSame, 8, fx::cbrt(_1)),
    FERRY_UFUNC("exp2", 1, kFloats, kInexact, kSame, 8, fx::exp2(_1)),
    FERRY_UFUNC("expm1", 1, kFloats, kInexact, kSame, 8, fx::expm1(_1)),
    FERRY_UFUNC("log1p", 1, kFloats, kInexact, kSame, 8, fx::log1p(_1)),
    FERRY_UFUNC("arcsin", 1, kFloats, kInexact, kSame, 8, fx::arcsin(_1)).also("asin"),
    FERRY_UFUNC("arccos", 1, kFloats, kInexact, kSame, 8, fx::arccos(_1)).also("acos"),
    FERRY_UFUNC("arctan", 1, kFloats, kInexact, kSame, 8, fx::arctan(_1)).also("atan"),
    FERRY_UFUNC("arcsinh", 1, kFloats, kInexact, kSame, 8, fx::arcsinh(_1)).also("asinh"),
    FERRY_UFUNC("arccosh", 1, kFloats, kInexact, kSame, 8, fx::arccosh(_1)).also("acosh"),
    FERRY_UFUNC("arctanh", 1, kFloats, kInexact, kSame, 8, fx::arctanh(_1)).also("atanh"),
    FERRY_UFUNC("erf", 1, kFloats, kInexact, kSame, 8, fx::erf(_1)),
    FERRY_UFUNC("erfc", 1, kFloats, kInexact, kSame, 8, fx::erfc(_1)),
    FERRY_UFUNC("arctan2", 2, kFloats, kInexact, kSame, 8, fx::arctan2(_1, _2)).also("atan2"),
    FERRY_UFUNC("hypot", 2, kFloats, kInexact, kSame, 8, fx::hypot(_1, _2)).by_hypot(kFloats),
    // These two have type rules of their own, and the evaluators compose them.
    Ufunc{"where", 3, kAll, Computing::kCommon, Giving::kSame, {"fx::where(_1, _2, _3)", 1, chosen}}.is(Opcode::kWhere),
    Ufunc{"clip", 3, kAll, Computing::kCommon, Giving::kSame, {}}.is(Opcode::kClip),
};

}  // namespace

void Ufunc::require_operands(std::string_view called, std::size_t count) const {
  if (count == arity || (count > arity && !reduction.empty())) return;
  fail("{} takes {}{}, not {}", called, counted(static_cast<std::int64_t>(arity), "argument"),
       reduction.empty() ? "" : " or more", count);
}

std::span<const Ufunc> ufuncs() { return kUfuncs; }

const Ufunc* find_ufunc(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string_view, const Ufunc*> all;
    for (const Ufunc& each : kUfuncs) all[each.name] = all[each.alias] = all[each.reduction] = &each;
    all.erase("");
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Ufunc& ufunc_of_operator(std::string_view symbol, std::size_t arity) {
  for (const Ufunc& each : kUfuncs) {
    if (each.symbol == symbol && each.arity == arity) return each;
  }
  fail("there is no operator '{}'", symbol);
}

bool could_be_an_axis(const Number& number) {
  return std::holds_alternative<Integer>(number) && std::abs(to_double(number)) <= 3;
}

}  // namespace ferry::detail
