#pragma once

#include "program/graph.hpp"

namespace ferry::detail::ops {

/// Bounds that hold for all values of a term, whatever its arrays hold. They need not be the closest. A floating-point
/// term has them only if its values must be whole, as the median of three integers is.
std::optional<Bounds> bounds_of(const Graph& graph, TermId id);
using detail::bounds_of;

}  // namespace ferry::detail::ops
