#pragma once

#include "bind/formulas.hpp"

namespace ferry::detail {

/// An elementwise result, with the dims of the operand that has the most in that operand's order.
TermId in_order_of_widest(Graph& graph, TermId result, const std::vector<TermId>& operands);

struct OperandOrder {
  Dims dims;
  Dims as_they_appear;
};
/// Release 0.1 left a result's dims in the order in which they first appear, so its outputs may differ from today's.
/// This is that order of `result`, if it is another.
std::optional<Dims> other_order(const Program& program, const Dims& result, const std::vector<OperandOrder>& operands,
                                bool is_elementwise);

/// Shapes the array that `statement` is the first to assign. Its dims are in the value's order. But an array that no
/// file and no kernel sees is stored in the order of the formula's largest array, which is faster.
void shape_by_value(Program& program, ArrayId id, const Dims& dims, DType type, const ComputeSpec& statement,
                    const ComputeRun& run);

}  // namespace ferry::detail
