// Every operation of formulas, for all front ends.
#pragma once

#include "ops/operation.hpp"

namespace ferry::detail::ops {

using Registry = std::vector<Operation>;

/// Calls `add_NAME(registry)` of each `families/NAME.cpp`. The build writes it.
void add_families(Registry& registry);

/// By name.
const std::map<std::string, Operation, std::less<>>& operations();
/// Refuses an unknown name, and suggests a known one.
const Operation& find_operation(std::string_view name);
/// The one that a call means: `min(a, b)` is `minimum`, and `min(x, DIM)` is the reduction.
const Operation& find_operation(const Graph& graph, std::string_view name, std::span<const Operand> operands);

/// The one entry for formula text, C++ and Python. It needs no job and no syntax. If `directions` is not null, it gets
/// those of the results.
Results build(Graph& graph, std::string_view name, std::vector<Operand> operands, Directions* directions = nullptr);
/// The same for operands that are all values, and one result.
TermId apply(Graph& graph, std::string_view name, const Terms& values);

/// What the operands' directions have in common.
Directions merged_directions(std::span<const Operand> operands);

}  // namespace ferry::detail::ops
