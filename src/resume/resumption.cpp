#include "resume/resumption.hpp"

#include "resume/plan_record.hpp"
#include "resume/redivision.hpp"

namespace ferry::detail {
namespace {

using Kept = Resumption::Kept;

// Without `keeps_sums`, later floating-point sums get the tiles that suit this run.
std::optional<Plan> plan_from(const Checkpoint& start, const Program& program, const Machine& machine,
                              bool keeps_sums) {
  const bool is_begun = start.done.count() > 0;
  const Interruption interruption{start.first_step,
                                  start.position.front(),
                                  is_begun ? std::optional(start.tiling) : std::nullopt,
                                  is_begun || (start.position.size() > 1 && start.position.back() > 0),
                                  keeps_sums ? start.plan.sums : std::map<StepId, Tiling>{},
                                  part_under_way(start)};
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

// Whether the steps of the pass under way may run again for what is written, in other tiles or in several passes.
bool may_run_again(const Redivision& now, const Program& program, const Pass& pass) {
  const std::set<StepId> steps = now.regrouped.empty() ? std::set(pass.steps.begin(), pass.steps.end()) : now.regrouped;
  std::set<ArrayId> left;
  for (const auto& result : now.last.results) left.insert(result.first);
  return !would_mix(coupled_outputs(program, now.plan, &steps, left), now.last);
}

std::optional<Resumption> keep_passes(const Redivision& now, const Program& program, const std::string& why) {
  const Checkpoint& last = now.last;
  const Pass* pass = pass_at(now.plan, last.position);
  Checkpoint start = last;
  if (pass == nullptr || pass->tiling != last.tiling || !now.regrouped.empty()) {
    if (pass != nullptr) {
      if (auto rest = now.regrouped.empty() ? plan_with_begun_tiles(last, program, now.plan, *pass) : std::nullopt)
        return Resumption{Kept::kPasses, why, start, std::move(rest)};
      if (!may_run_again(now, program, *pass)) return refuse_to_mix(why);
    }
    start.superseded = last.scratch_files();
    start.done = {};
    start.results.clear();
  }
  std::optional<Plan> rest = plan_from(start, program, now.plan.machine, false);
  return rest ? std::optional(Resumption{Kept::kPasses, why, start, std::move(rest)}) : std::nullopt;
}

// On a card, a tile that takes more than is free may not be allocated at all.
bool has_room_for_begun_tiles(const Redivision& now, const Plan& same) {
  const Pass* begun = pass_at(same, now.last.position);
  return begun == nullptr || begun->memory.device <= same.machine.device_bytes;
}

// For a run with the earlier one's flags.
std::optional<Resumption> keep_tiles(const Redivision& now, const Program& program, bool keeps_sums) {
  const Checkpoint& last = now.last;
  const std::string too_large = "the card has less memory free than its tiles need";
  if (last.done.count() > 0 && !now.regrouped.empty()) return keep_passes(now, program, too_large);
  std::optional<Plan> same = plan_from(last, program, now.plan.machine, keeps_sums);
  if (!same) return keep_passes(now, program, "its tiles cannot be planned here as they were");
  if (!has_room_for_begun_tiles(now, *same)) {
    if (auto less = keep_passes(now, program, too_large); less && less->kept != Kept::kNothing) return less;
  }
  return Resumption{Kept::kTiles, "", last, std::move(same)};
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
  const bool has_same_flags = settings == last.settings;
  const std::string why = has_same_flags ? "this ferry plans the job in another way"
                                         : fmt::format("it was started with {}, and now has {}",
                                                       quoted_settings(last.settings), quoted_settings(settings));
  // A part keeps the tiles of the whole pass's sum without being told, and those may not suit a part that has no sum.
  const bool is_divided_alike = record.parts == last.plan.parts;
  std::optional<Redivision> now;
  if (record.digest == last.plan.digest)
    now = is_divided_alike ? Redivision{plan, last, {}} : redivided(last, program, plan.machine);
  std::optional<Resumption> kept;
  if (now && has_same_flags) {
    kept = keep_tiles(*now, program, is_divided_alike);
  } else if (now && !has_other_meaning(now->last, program, now->plan, settings, kernels)) {
    kept = keep_passes(*now, program, why);
  }
  return kept ? std::move(*kept) : keep_boxes(last, program, plan, record, why);
}

}  // namespace

Resumption resumption_of(const Checkpoint& last, const Program& program, const Plan& plan, const std::string& settings,
                         const std::vector<KernelSpec>& kernels) {
  Resumption resumption = keep_most(last, program, plan, settings, kernels);
  resumption.start.settings = settings;
  return resumption;
}

}  // namespace ferry::detail
