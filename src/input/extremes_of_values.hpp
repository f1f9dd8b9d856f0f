#pragma once

#include "input/input.hpp"

namespace ferry::detail {

/// Writes `minimum(a, b)` for `min(a, b)` in the job's formulas, and so for `max`, wherever `b` is no dim. The analyses
/// of a job's syntax can then take any `min` for a reduction. `inputs` is for their dims.
void rename_extremes_of_values(Job& job, const std::map<std::string, Input>& inputs);

}  // namespace ferry::detail
