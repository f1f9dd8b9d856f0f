// Asks the operations' own rules what a call gives, on a graph that holds nothing else.
#pragma once

#include "lazy/node.hpp"

namespace ferry::detail::lazy {

struct Typed {
  DType type = DType::kFloat64;
  Axes axes;  ///< The call's, in the order that the rule gives them.
};

/// Each result of a call whose axes have these `lengths`. It refuses what the rules refuse.
std::vector<Typed> results_of(const FormPtr& form, const Nodes& operands, const std::vector<Axes>& axes,
                              const Shape& lengths);

/// Of a call with one result, whose type depends on no length and on no number's value. It is cached. An operand has
/// no axes if `axes` is empty.
DType type_of(const FormPtr& form, const Nodes& operands, const std::vector<Axes>& axes, int rank);

/// The form of a constant's value, which a call to its type makes strong.
FormPtr form_of(const Constant& constant, bool is_literal);

}  // namespace ferry::detail::lazy
