// Values that are no measurement: those that a detector puts in the gaps between its modules and in its bad pixels, and
// marks for missing values that no attribute declares.
#pragma once

#include <vector>

#include "core/dtype.hpp"

namespace ferry::detail {

/// Whether it is at an end of the range of `stored`, or of the 32-bit counts that such values may have been made from.
bool is_flag_of_type(double value, DType stored);

/// Removes from a picture's finite values all that look like flags, unless what is left would have no contrast.
void remove_flags(std::vector<double>& values, DType stored);

/// Of values that are not empty. It reorders them.
double quantile_of(std::vector<double>& values, double share);

}  // namespace ferry::detail
