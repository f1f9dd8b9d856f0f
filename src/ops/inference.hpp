// What holds for all values of a term, whatever its arrays hold. Each term is looked at once.
#pragma once

#include "program/graph.hpp"

namespace ferry::detail::ops {

/// They need not be the closest. A floating-point term has them only if its values must be whole, as the median of
/// three integers is.
std::optional<Bounds> bounds_of(const Graph& graph, TermId id);
using detail::bounds_of;

/// Whether it is a boolean that a file holds as a byte. netCDF has no booleans, so xarray writes those.
bool is_stored_truth(const Graph& graph, TermId id);

}  // namespace ferry::detail::ops
