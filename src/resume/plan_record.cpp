#include "resume/plan_record.hpp"

namespace ferry::detail {
namespace {

// Positions and saved arrays mean the same if each pass has the same steps, on the same arrays.
std::string digest_of_passes(const Program& program, const Plan& plan) {
  std::string text;
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    for (const StepId id : pass.steps) {
      const Step& step = program.steps[id];
      text += fmt::format("{}:{}>{};", id, fmt::join(step.tiled, ","), fmt::join(step.writes, ","));
    }
    if (!pass.steps.empty()) text += "\n";
  });
  for (const Array& array : program.arrays)
    text += fmt::format("{}:{};", name_of(array.type), fmt::join(array.dims, ","));
  return digest(text);
}

// Format 1 records no tiles but those of the pass under way, so the others have to come out as they did.
std::string digest_in_format_1(const Program& program, const Plan& plan) {
  std::string text;
  const auto add = [&](const Pass& pass, bool with_tiles) {
    for (const StepId id : pass.steps) text += fmt::format("{} {};", id, program.steps[id].label);
    for (const Tiling::Axis& axis : pass.tiling.axes)
      text += with_tiles ? fmt::format("{}={},", axis.dim, axis.length) : "";
    text += "\n";
  };
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    if (!pass.steps.empty()) add(pass, pass.fixed_order);
  });
  for (const auto& save : plan.saves) add(save.second, true);
  for (const Array& array : program.arrays) text += array.name() + ",";
  return digest(text);
}

Interruption interruption_of(const Checkpoint& checkpoint) {
  const bool is_begun = checkpoint.done.count() > 0;
  return {checkpoint.first_step, checkpoint.position.front(),
          is_begun ? std::optional(checkpoint.tiling) : std::nullopt, is_begun || checkpoint.position.back() > 0,
          checkpoint.plan.sums.value_or(std::map<StepId, Tiling>{})};
}

}  // namespace

PlanRecord record_of(const Program& program, const Plan& plan) {
  std::map<StepId, Tiling> sums;
  for_each_pass(plan.stages, [&](const Pass& pass, Index /*rounds*/) {
    if (pass.fixed_order) sums[pass.steps.front()] = pass.tiling;
  });
  return {digest_of_passes(program, plan), sums};
}

std::optional<Plan> plan_for_resuming(const Program& program, const Machine& machine, const Checkpoint& checkpoint) {
  const PlanRecord& record = checkpoint.plan;
  const auto digest_now = record.sums ? digest_of_passes : digest_in_format_1;
  if (digest_now(program, make_plan(program, machine)) != record.passes) return std::nullopt;
  return make_plan(program, machine, interruption_of(checkpoint));
}

}  // namespace ferry::detail
