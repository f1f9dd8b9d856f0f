// What a formula requires of its values. Whatever is not known beforehand is tested on each tile, and fails the run.
#pragma once

#include "ops/value.hpp"

namespace ferry::detail::ops {

/// The value in the rule's type, which must hold it.
TermId narrowed_value(Graph& graph, TermId value, const Narrowing& rule);

/// That each of some integer positions is within `dim`. `operand` is where they are written.
void require_within(const Value& positions, DimId dim, const Operand& operand);

/// That a boolean is false everywhere.
void require_none(const Value& condition, const std::string& complaint);

}  // namespace ferry::detail::ops
