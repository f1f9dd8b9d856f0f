// Planning all of a job before any of it runs.
#pragma once

#include "run/prepare.hpp"

namespace ferry::detail {

/// Sees a segment's program, its plan and a binary for each step. It may refuse them.
using PlanVisitor = std::function<void(const Program&, const Plan&, const std::vector<Binary>&)>;

/// Plans each segment of a prepared job for `machine`, with one round of each loop that finds a length. Where a trial
/// length is refused, it starts again from the first segment with the next. Unless `options` asks for the largest
/// lengths, such a job's formulas are not compiled, and `visit` sees them as copies. It involves no other rank.
TrialOutcome rehearse(const PreparedJob& prepared, const Session& session, const Machine& machine,
                      const PrepareOptions& options, const PlanVisitor& visit);

/// Refuses a job that cannot be planned or launched on the session's device, whatever lengths it finds.
void check_plans(const PreparedJob& prepared, const Session& session, const PrepareOptions& options);

}  // namespace ferry::detail
