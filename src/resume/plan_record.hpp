// How a resumed run gets the plan of the run that it continues, which may be an earlier ferry's.
#pragma once

#include "plan/plan.hpp"
#include "resume/journal.hpp"

namespace ferry::detail {

PlanRecord record_of(const Program& program, const Plan& plan);

/// The plan that goes on from `checkpoint`, with its passes and its tiles. Nothing if this ferry cannot make it.
std::optional<Plan> plan_for_resuming(const Program& program, const Machine& machine, const Checkpoint& checkpoint);

}  // namespace ferry::detail
