// Corrections that are expensive to rule out, and so are looked into only for an earlier ferry's outputs or unfinished
// work.
#pragma once

#include "run/prepare.hpp"

namespace ferry::detail {

/// The fewest corrections that any ferry had which wrote the outputs, or with `is_unfinished`, began them.
int corrections_of_work(const std::vector<OutputFile>& outputs, bool is_unfinished);

/// Whether the GPU's compiler, left to itself, gives one of the job's formulas other machine code.
bool would_fuse_products(const PreparedJob& prepared, const Session& session, const CancelToken& cancel);

/// Whether a run at `position` has left a loop that must meet its `until`. An earlier ferry did so whether it had or
/// not.
bool has_left_a_loop(const Plan& plan, const Shape& position);

}  // namespace ferry::detail
