#pragma once

#include "job/job.hpp"

namespace ferry::detail {

/// The same steps, for a rewriting that takes one assignment at a time. A call with several results gives them to
/// names that nothing else assigns, and a step for each copies it to its target. A call that has `Operation::parts`
/// becomes those.
std::vector<StepSpec> with_results_apart(std::vector<StepSpec> steps);

}  // namespace ferry::detail
