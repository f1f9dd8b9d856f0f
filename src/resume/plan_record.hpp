#pragma once

#include "plan/plan.hpp"
#include "resume/journal.hpp"

namespace ferry::detail {

/// `before` is the record of the job's previous segment, or an earlier one of this segment.
PlanRecord record_of(const Program& program, const Plan& plan, const PlanRecord& before = {});

/// The outputs that must all come from one run of the steps behind them. A user's step may give other values each time,
/// and a loop may turn a sum's rounding into another number of rounds. That does no harm while such values stay within
/// their tiles. Once they reach a total or a later pass, a part from one run would not belong with a part from another.
/// The same holds for all values of a step that may depend on its tile.
/// With `only`, no other steps are run twice. `left` are the arrays that those had left for later passes or totals
/// when they had other tiles.
std::set<ArrayId> coupled_outputs(const Program& program, const Plan& plan, const std::set<StepId>* only = nullptr,
                                  const std::set<ArrayId>& left = {});

/// Whether the job has withdrawn the promise that any cut of the step gives the same result.
inline bool may_depend_on_tile(const KernelSpec& spec) { return spec.verify == false && !spec.split.empty(); }
inline bool may_depend_on_tile(const Step& step) { return step.spec() != nullptr && may_depend_on_tile(*step.spec()); }

/// The pass that is under way at a RunState's position. Null if that is between the rounds of a loop, or at the end.
const Pass* pass_at(const Plan& plan, const Shape& position);

}  // namespace ferry::detail
