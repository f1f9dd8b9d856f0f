#pragma once

#include "program/graph.hpp"

namespace ferry::detail::ops {

/// Bounds that hold for all values of an integer term, whatever its arrays hold. They need not be the closest.
Bounds bounds_of(const Graph& graph, TermId id);
using detail::bounds_of;

}  // namespace ferry::detail::ops
