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
  return {.why = why +
                 ", and steps that may not repeat their values, or may depend on their tiles, would have to run again "
                 "for what is written"};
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
  // The step may have got its `verify: false` only now.
  const auto depends_on_tile = [](const Step& step) { return may_depend_on_tile(step); };
  if (std::ranges::any_of(program.steps, depends_on_tile) && would_mix(record.coupled, start))
    return refuse_to_mix(why);
  return {Kept::kBoxes, why, start};
}

// A step that may depend on its tile goes on with the tiles that it began with, if those still fit.
std::optional<Plan> plan_with_begun_tiles(const Checkpoint& last, const Program& program, const Plan& plan,
                                          const Pass& pass) {
  const auto depends_on_tile = [&](StepId id) { return may_depend_on_tile(program.steps[id]); };
  if (last.done.count() == 0 || std::ranges::none_of(pass.steps, depends_on_tile)) return std::nullopt;
  std::optional<Plan> rest = plan_from(last, program, plan.machine, false);
  const Pass* begun = rest ? pass_at(*rest, last.position) : nullptr;
  return begun != nullptr && begun->memory.fits(plan.machine) ? rest : std::nullopt;
}

Resumption keep_passes(const Checkpoint& last, const Program& program, const Plan& plan, const PlanRecord& record,
                       const std::string& why) {
  const Pass* pass = pass_at(plan, last.position);
  Checkpoint start = last;
  if (pass == nullptr || pass->tiling != last.tiling) {
    if (pass != nullptr) {
      if (auto rest = plan_with_begun_tiles(last, program, plan, *pass))
        return {Kept::kPasses, why, start, std::move(rest)};
      std::set<ArrayId> left;
      for (const auto& result : last.results) left.insert(result.first);
      if (would_mix(coupled_outputs(program, plan, pass, left), last)) return refuse_to_mix(why);
    }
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

Strings tile_flags(const std::string& settings, const KernelSpec& spec) {
  Strings flags;
  for (const std::string& word : split(settings, " ")) {
    if (flags.empty() || word.starts_with("--")) flags.emplace_back();
    if (word != "--tile") flags.back() += word;
  }
  std::erase_if(flags, [&](const std::string& flag) {
    return std::ranges::none_of(spec.split, [&](const Name& dim) { return flag.starts_with(dim.value + "="); });
  });
  std::ranges::sort(flags);
  return flags;
}

// The numbers of the user's steps that have not run on any tile. Those of other segments count as having run.
std::set<std::size_t> steps_yet_to_run(const Checkpoint& last, const Program& program, const Plan& plan) {
  std::set<std::size_t> numbers;
  if (!program.segment.loops.empty()) return numbers;
  const bool is_begun =
      last.done.count() > 0 || std::any_of(last.position.begin() + 1, last.position.end(), std::identity());
  const Index first = std::min(last.position.front() + (is_begun ? 1 : 0), std::ssize(plan.stages));
  for_each_pass({plan.stages.begin() + first, plan.stages.end()}, [&](const Pass& pass, Index /*rounds*/) {
    for (const StepId id : pass.steps) {
      if (const KernelSpec* spec = program.steps[id].spec()) numbers.insert(spec->number);
    }
  });
  return numbers;
}

// Whether a step that may depend on its tile has run with another `--tile`, and so has given another result.
bool has_other_meaning(const Checkpoint& last, const Program& program, const Plan& plan, const std::string& settings,
                       const std::vector<KernelSpec>& kernels) {
  const std::set<std::size_t> yet_to_run = steps_yet_to_run(last, program, plan);
  return std::ranges::any_of(kernels, [&](const KernelSpec& spec) {
    return may_depend_on_tile(spec) && !yet_to_run.contains(spec.number) &&
           tile_flags(last.settings, spec) != tile_flags(settings, spec);
  });
}

Resumption keep_most(const Checkpoint& last, const Program& program, const Plan& plan, const std::string& settings,
                     const std::vector<KernelSpec>& kernels) {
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
  const bool may_keep_passes = has_same_passes && !has_other_meaning(last, program, plan, settings, kernels);
  return (may_keep_passes ? keep_passes : keep_boxes)(last, program, plan, record, why);
}

}  // namespace

Resumption resumption_of(const Checkpoint& last, const Program& program, const Plan& plan, const std::string& settings,
                         const std::vector<KernelSpec>& kernels) {
  Resumption resumption = keep_most(last, program, plan, settings, kernels);
  resumption.start.settings = settings;
  return resumption;
}

}  // namespace ferry::detail
