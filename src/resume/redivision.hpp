// A card with little free divides passes, so two runs of one command may have different stages. Their steps come in the
// same order, and so one run's place can be found in the other's plan.
#pragma once

#include "plan/plan.hpp"
#include "resume/journal.hpp"

namespace ferry::detail {

/// The steps of the checkpoint's next pass if that was divided from another, and otherwise none.
std::vector<StepId> part_under_way(const Checkpoint& last);

struct Redivision {
  Plan plan;        ///< In which a pass begins where the earlier run's next did.
  Checkpoint last;  ///< With its position in that plan.
  /// The steps of that next pass, if it has other bounds now. What its tiles have left is then of no use.
  std::set<StepId> regrouped;
};

/// `last` was made under a plan with the digest that `machine` gives. Nothing if no pass can begin at its place.
std::optional<Redivision> redivided(const Checkpoint& last, const Program& program, const Machine& machine);

}  // namespace ferry::detail
