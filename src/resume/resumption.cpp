#include "resume/resumption.hpp"

#include "resume/plan_record.hpp"

namespace ferry::detail {
namespace {

using Kept = Resumption::Kept;

// Without `keeps_sums`, later floating-point sums get the tiles that suit this run.
std::optional<Plan> plan_from(const Checkpoint& start, const Program& program, const Machine& machine,
                              bool keeps_sums) {
  const bool is_begun = start.done.count() > 0;
  const Interruption interruption{start.first_step, start.position.front(),
                                  is_begun ? std::optional(start.tiling) : std::nullopt,
                                  is_begun || (start.position.size() > 1 && start.position.back() > 0),
                                  keeps_sums ? start.plan.sums : std::map<StepId, Tiling>{}};
  try {
    return make_plan(program, machine, interruption);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool would_mix(const std::set<ArrayId>& coupled, const RunState& state) {
  const auto is_finished = [&](ArrayId id) { return state.finished.contains(id); };
  return !std::ranges::all_of(coupled, is_finished) &&
         std::ranges::any_of(coupled, [&](ArrayId id) { return is_finished(id) || state.boxes.contains(id); });
}

Resumption refuse_to_mix(const std::string& why) {
  return {.why = why + ", and steps that may not repeat their values would have to run again for what is written"};
}

Resumption keep_boxes(const Checkpoint& last, const Program& program, const Plan& plan, const PlanRecord& record,
                      const std::string& why) {
  if (would_mix(last.plan.coupled, last)) return refuse_to_mix(why);
  Checkpoint start = last;
  const bool is_at_end = last.is_last && last.path.empty();
  const Index end = std::ssize(plan.stages) + std::ssize(program.arrays);
  static_cast<RunState&>(start) = {
      .run = last.run, .position = {is_at_end ? end : 0}, .superseded = last.scratch_files()};
  std::map<std::string, ArrayId> ids;
  for (const auto& [id, output] : record.outputs) ids[output] = id;
  for (const auto& [old, output] : last.plan.outputs) {
    const auto id = ids.find(output);
    if (id == ids.end()) return {.why = why + ", and it has other outputs"};
    if (last.finished.contains(old)) start.finished.insert(id->second);
    if (last.boxes.contains(old)) start.boxes[id->second] = last.boxes.at(old);
  }
  return {Kept::kBoxes, why, start};
}

Resumption keep_passes(const Checkpoint& last, const Program& program, const Plan& plan, const PlanRecord& record,
                       const std::string& why) {
  const Pass* pass = pass_at(plan, last.position);
  Checkpoint start = last;
  if (pass == nullptr || pass->tiling != last.tiling) {
    if (pass != nullptr && would_mix(coupled_outputs(program, plan, pass), last)) return refuse_to_mix(why);
    start.superseded = last.scratch_files();
    start.done = {};
    start.results.clear();
  }
  std::optional<Plan> rest = plan_from(start, program, plan.machine, false);
  return rest ? Resumption{Kept::kPasses, why, start, std::move(rest)} : keep_boxes(last, program, plan, record, why);
}

std::string quoted_settings(const std::string& settings) {
  return settings.empty() ? "no --memory or --tile" : "'" + settings + "'";
}

Resumption keep_most(const Checkpoint& last, const Program& program, const Plan& plan, const std::string& settings) {
  const PlanRecord record = record_of(program, plan);
  const bool has_same_passes = record.digest == last.plan.digest;
  std::string why = "this ferry plans the job in another way";
  if (settings != last.settings) {
    why = fmt::format("it was started with {}, and now has {}", quoted_settings(last.settings),
                      quoted_settings(settings));
  } else if (has_same_passes) {
    if (std::optional<Plan> same = plan_from(last, program, plan.machine, true))
      return {Kept::kTiles, "", last, std::move(same)};
    why = "its tiles cannot be planned here as they were";
  }
  return (has_same_passes ? keep_passes : keep_boxes)(last, program, plan, record, why);
}

}  // namespace

Resumption resumption_of(const Checkpoint& last, const Program& program, const Plan& plan,
                         const std::string& settings) {
  Resumption resumption = keep_most(last, program, plan, settings);
  resumption.start.settings = settings;
  return resumption;
}

}  // namespace ferry::detail
