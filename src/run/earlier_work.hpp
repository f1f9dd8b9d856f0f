// Corrections that are expensive to rule out, and so are looked into only for an earlier ferry's outputs or unfinished
// work.
#pragma once

#include "run/prepare.hpp"

namespace ferry::detail {

/// The fewest corrections that any ferry had which wrote the outputs.
int corrections_of_outputs(const std::vector<OutputFile>& outputs);

/// Whether the GPU's compiler, left to itself, gives one of the job's formulas other machine code.
bool would_fuse_products(const PreparedJob& prepared, const Session& session, const CancelToken& cancel);

}  // namespace ferry::detail
