#pragma once

namespace ferry::detail {

/// What an elementwise function is, for the rules and analyses that treat some in a way of their own.
enum class Opcode {
  kOther,
  kCopy,
  kCast,
  kWhere,
  kNegative,
  kAbsolute,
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
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
};

}  // namespace ferry::detail
