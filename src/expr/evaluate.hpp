// Scalar expressions, with Python's arithmetic: `/` is true division, and `//` and `%` round down. Their functions
// are those of expr/ufuncs.hpp.
#pragma once

#include <functional>

#include "core/box.hpp"
#include "expr/expr.hpp"

namespace ferry::detail {

/// Gives the value of a name or attribute node of an expression, or refuses it.
using Lookup = std::function<Number(const Expr&, const ExprNode&)>;

Number evaluate(const Expr& expr, const Lookup& lookup);

/// Whether a condition holds. One that cannot be evaluated, as when it divides by zero, does not.
bool is_true(const Expr& expr, const Lookup& lookup);
/// The value as a whole number from `least` to 2^60. `what` names it in the error.
Index evaluate_count(const Expr& expr, const Lookup& lookup, std::string_view what, Index least = 0);

/// `pi`, `inf`, `nan`, `true` and `false`: what a name means if the job gives it no meaning.
std::optional<Number> builtin_constant(std::string_view name);

/// Calls `visit` with each node that `evaluate` would look up.
void for_each_name(const ExprNode& node, const std::function<void(const ExprNode&)>& visit);

}  // namespace ferry::detail
