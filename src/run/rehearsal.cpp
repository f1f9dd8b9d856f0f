#include "run/rehearsal.hpp"

#include "pipeline/launch_check.hpp"

namespace ferry::detail {

TrialOutcome rehearse(const PreparedJob& prepared, const Session& session, const Machine& machine,
                      const PrepareOptions& options, const PlanVisitor& visit) {
  if (!prepared.program.is_outline) {
    visit(prepared.program, make_plan(prepared.program, machine), prepared.binaries);
    return {};
  }
  const bool builds_formulas = options.trial_order == TrialOrder::kLargest;
  return try_lengths(trial_limits(options.trial_order, options.longest), [&](TrialLength& trial) {
    Program segment;
    CardContents on_card;
    const auto plan_segment = [&] {
      const std::vector<Binary> binaries = build_segment(segment, prepared, session, options, builds_formulas);
      const Plan plan = make_plan(segment, machine, {}, on_card);
      on_card = plan.left_on_card;
      for (Step& step : segment.steps) {
        if (!builds_formulas && step.as<GeneratedKernel>() != nullptr) step.action = Copy{};
      }
      visit(segment, plan, binaries);
    };
    SegmentBinder binder(segment, prepared.job, prepared.stored(), prepared.formulas, trial,
                         outline_of(prepared.program, prepared, options));
    binder.run_to_last({.run = plan_segment});
    plan_segment();
  });
}

void check_plans(const PreparedJob& prepared, const Session& session, const PrepareOptions& options) {
  rehearse(prepared, session, session.machine(), options,
           [&](const Program& program, const Plan& plan, const std::vector<Binary>& binaries) {
             check_launches(plan, LoadedProgram(program, binaries, session.device(), session.kernel_cache()));
           });
}

}  // namespace ferry::detail
