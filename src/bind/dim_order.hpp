#pragma once

#include "bind/formulas.hpp"

namespace ferry::detail {

/// An elementwise result, with the dims of the operand that has the most in that operand's order.
TermId in_order_of_widest(Graph& graph, TermId result, const std::vector<TermId>& operands);

/// Shapes the array that `statement` is the first to assign. Its dims are in the value's order. But an array that no
/// file and no kernel sees is stored in the order of the formula's largest array, which is faster.
void shape_by_value(Program& program, ArrayId id, const Dims& dims, DType type, const ComputeSpec& statement,
                    const ComputeRun& run);

}  // namespace ferry::detail
