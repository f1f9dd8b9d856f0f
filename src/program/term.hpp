#pragma once

#include <span>

#include "core/boundary.hpp"
#include "expr/primitive.hpp"
#include "program/argument.hpp"

namespace ferry::detail {

/// A position in a Graph. Whatever a term is made of comes before it.
using TermId = std::size_t;
using Terms = std::vector<TermId>;
using NodeId = std::size_t;

/// The cost from which a value is worth storing where it is broadcast.
inline constexpr int kExpensive = 8;

/// Gives its operand, which its term may broadcast.
inline constexpr Primitive kIdentity{
    "_1", 1, [](DType, std::span<const Number> operands) { return operands[0]; }, {}, Opcode::kCopy};

/// A load's neighbour along one of its axes.
struct Shift {
  std::size_t axis = 0;
  Index distance = 0;
  Boundary boundary = Boundary::kEdge;  ///< Never a constant. One that wraps needs all of the axis.

  bool operator==(const Shift&) const = default;
};

/// A typed value at each point of some dims.
struct Term {
  enum class Form { kConstant, kLoad, kIndex, kApply, kResult };

  Form form = Form::kConstant;
  DType type = DType::kFloat64;
  /// A Python number, in NumPy's terms: it takes the width of the array that it meets.
  bool weak = false;
  Dims dims;

  // A constant. One that is not literal is passed to the kernel, which then need not be compiled for each value.
  Number number;
  bool literal = true;

  // A load. Only implementations make those that have shifts, picks or a field.
  ArrayId array = 0;
  /// The term's dim for each axis of the array, or of the result; none for one that broadcasts.
  std::vector<std::optional<DimId>> along;
  std::vector<Shift> shifts;       ///< The last one is applied first.
  std::vector<std::size_t> picks;  ///< Axes without a dim. Its operands are the positions along them, all within range.
  std::optional<Index> field;      ///< Of a reduction's totals, which are the array's last dim.

  // An apply.
  const Primitive* primitive = nullptr;
  Terms operands;

  // One of the results of a HeavyNode.
  NodeId node = 0;
  std::size_t result = 0;

  [[nodiscard]] Opcode opcode() const { return primitive == nullptr ? Opcode::kOther : primitive->opcode; }
};

}  // namespace ferry::detail
