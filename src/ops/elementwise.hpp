// NumPy's type rules for functions of single elements.
#pragma once

#include "expr/ufuncs.hpp"
#include "ops/registry.hpp"

namespace ferry::detail::ops {

/// Throws for operands that NumPy would refuse. The graph borrows the function.
TermId apply_function(Graph& graph, const Ufunc& function, std::vector<TermId> operands);

}  // namespace ferry::detail::ops
