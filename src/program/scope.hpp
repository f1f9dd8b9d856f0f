// What the names in a scalar expression mean.
#pragma once

#include "expr/evaluate.hpp"
#include "program/program.hpp"

namespace ferry::detail {

/// The elements of arrays without dims.
using Scalars = std::map<ArrayId, Element>;

/// Names as a kernel that sees `region` means them. Without `scalars`, an array's value cannot be used.
/// The result borrows the program and the scalars.
Lookup scope_of(const Program& program, Region region = {}, const Scalars* scalars = nullptr);

/// The array without dims that a name node stands for, if it does.
std::optional<ArrayId> scalar_named(const Program& program, const ExprNode& node);

}  // namespace ferry::detail
