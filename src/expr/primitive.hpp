#pragma once

#include <span>
#include <string_view>

#include "core/number.hpp"

namespace ferry::detail {

/// What an elementwise function is, for the rules and analyses that treat some in a way of their own.
enum class Opcode {
  kOther,
  kCopy,
  kCast,
  kWhere,
  kClip,
  kNegative,
  kAbsolute,
  kSquare,
  kRounding,
  kAngle,
  kAdd,
  kSubtract,
  kMultiply,
  kFloorDivide,
  kRemainder,
  kPower,
  kMinimum,
  kMaximum,
  kRightShift,
  kInvert,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
};

/// One operation on single elements.
struct Primitive {
  std::string_view code;  ///< With `_1`, `_2`, ... for its operands, and `_T` for its result's type.
  int cost = 1;           ///< Beside an addition's 1.
  /// On the host, for operands that are not complex. `type` is that of the last one. The result is not yet rounded.
  Number (*evaluate)(DType type, std::span<const Number> operands) = nullptr;
  std::string_view definitions;  ///< What its code needs beyond the kernels' usual headers.
  Opcode opcode = Opcode::kOther;
};

template <class T>
T from_number(const Number& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

template <class T>
Number as_number(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return double{value};
  } else {
    return Integer{value};
  }
}

}  // namespace ferry::detail
