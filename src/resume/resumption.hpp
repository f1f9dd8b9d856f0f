// How much of an earlier run's work a run can keep, and the plan with which it goes on.
#pragma once

#include "plan/plan.hpp"
#include "resume/journal.hpp"

namespace ferry::detail {

struct Resumption {
  /// From the most to the least.
  enum class Kept {
    kTiles,    ///< Everything: the plan is the same, and so are the result's bits.
    kPasses,   ///< The passes are the same, and their tiles are not. Earlier passes stay, and so do finished boxes.
    kBoxes,    ///< Only what has been written to the outputs. A job that finds lengths finds them again.
    kNothing,  ///< Not even that.
  };
  Kept kept = Kept::kNothing;
  std::string why;           ///< Why it is not everything.
  Checkpoint start;          ///< In the numbers of this run's program and plan.
  std::optional<Plan> plan;  ///< In place of that plan, with the earlier run's tiles.
};

/// `plan` is what a new run would follow, and `settings` are this run's, as in a Checkpoint. `kernels` are the user's
/// steps in all of the job's segments.
Resumption resumption_of(const Checkpoint& last, const Program& program, const Plan& plan, const std::string& settings,
                         const std::vector<KernelSpec>& kernels);

}  // namespace ferry::detail
