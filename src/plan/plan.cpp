#include "plan/plan.hpp"

#include "plan/footprint.hpp"
#include "plan/gpu_buffers.hpp"
#include "plan/pass_builder.hpp"
#include "plan/resident.hpp"
#include "plan/storage.hpp"
#include "plan/tile_search.hpp"

namespace ferry::detail {
namespace {

/// What some steps do with the arrays that they find. A write may be partial, so unless it covers the array, it reads
/// it.
struct Uses {
  std::set<ArrayId> read;
  std::set<ArrayId> written;

  void prepend(const Step& step) {
    for (const auto* arrays : {&step.tiled, &step.whole, &step.gathered, &step.scalars})
      read.insert(arrays->begin(), arrays->end());
    for (const ArrayId id : step.covers) read.erase(id);
    written.insert(step.writes.begin(), step.writes.end());
  }
};

class Planner {
 public:
  Planner(const Program& program, const Machine& machine, const Interruption& interruption)
      : program_(program), machine_(machine), interruption_(interruption) {
    for (ArrayId id = 0; id < program.arrays.size(); ++id) untouched_.insert(id);
  }

  // `later` is what runs after these statements; in a loop, that is all of the loop too.
  std::vector<Stage> plan(const std::vector<Statement>& statements, const Uses& later,
                          std::vector<Group>* groups = nullptr) {
    std::vector<Stage> stages;
    for (auto at = statements.begin(); at != statements.end();) {
      if (const auto* repeat = std::get_if<Repeat>(&*at)) {
        stages.emplace_back(plan_loop(*repeat, with({++at, statements.end()}, later)));
        continue;
      }
      std::vector<StepId> steps;
      for (; at != statements.end() && std::holds_alternative<StepId>(*at); ++at)
        steps.push_back(std::get<StepId>(*at));
      auto next = at - std::ssize(steps);
      for (Group& group : form_groups(program_, steps, machine_)) {
        next += std::ssize(group.steps);
        if (next == at && at != statements.end()) group.why_it_ends = "a loop follows";
        stages.emplace_back(plan_pass(group, with({next, statements.end()}, later)));
        if (groups != nullptr) groups->push_back(group);
      }
    }
    return stages;
  }

 private:
  [[nodiscard]] Uses with(const std::vector<Statement>& statements, Uses uses) const {
    for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
      if (const auto* repeat = std::get_if<Repeat>(&*statement)) {
        uses = with(repeat->body, after_a_round(*repeat, uses));
      } else {
        uses.prepend(program_.steps[std::get<StepId>(*statement)]);
      }
    }
    return uses;
  }

  // Either another round follows, or the rest of the job, which for an output ends with saving it.
  [[nodiscard]] Uses after_a_round(const Repeat& repeat, Uses later) const {
    Uses round;
    for_each_step(repeat.body, [&](StepId id) {
      const Step& step = program_.steps[id];
      Uses one;
      one.prepend(step);
      std::set_difference(one.read.begin(), one.read.end(), round.written.begin(), round.written.end(),
                          std::inserter(later.read, later.read.end()));
      round.written.insert(step.covers.begin(), step.covers.end());
      for (const ArrayId array : step.writes) {
        later.written.insert(array);
        if (program_.arrays[array].spec.role == Role::kOutput) later.read.insert(array);
      }
    });
    if (repeat.until) later.read.insert(*repeat.until);
    return later;
  }

  void note_future(Group& group, const Uses& later) const {
    group.read_later = later.read;
    for (ArrayId id = 0; id < program_.arrays.size(); ++id) {
      if (program_.arrays[id].spec.role == Role::kOutput && !later.written.contains(id)) group.final.insert(id);
    }
  }

  void note_last_uses(Pass& pass, const Uses& later) const {
    for (ArrayId id = 0; id < program_.arrays.size(); ++id) {
      if (!later.read.contains(id)) pass.last_use.insert(id);
    }
  }

  [[nodiscard]] bool was_interrupted(const Group& group) const {
    return interruption_.first_step == group.steps.front();
  }

  [[nodiscard]] Tiling tiling_for(const Group& group) const {
    if (was_interrupted(group) && interruption_.tiling) return *interruption_.tiling;
    const auto recorded = interruption_.sums.find(group.steps.front());
    if (recorded == interruption_.sums.end()) return choose_tiling(program_, {group}, group.cut, machine_);
    return adopt_tiling(program_, {group}, group.cut, recorded->second);
  }

  // Whatever the card has to spare holds arrays that several tiles want. That changes no tile and no bit.
  [[nodiscard]] Pass sized_pass(const Group& group, const Tiling& tiling) const {
    Pass pass = build_pass(program_, group, tiling, machine_);
    size_pass(program_, pass, machine_);
    const int enough = std::min(pass.workers, kWorkersToFeedAGpu);
    const std::size_t used = footprint_of(program_, pass, enough, machine_).device;
    if (!machine_.is_gpu || used >= machine_.device_bytes) return pass;
    Pass sharing = build_pass(program_, group, tiling, machine_, {}, machine_.device_bytes - used);
    size_pass(program_, sharing, machine_);
    return sharing.workers >= enough && sharing.memory.fits(machine_) ? sharing : pass;
  }

  Pass plan_pass(Group& group, const Uses& later) {
    group.untouched = untouched_;
    group.left = left_;
    group.is_in_sweep = is_in_sweep_;
    note_future(group, later);
    Pass pass = sized_pass(group, tiling_for(group));
    note_last_uses(pass, later);
    for (const Result& result : pass.results) {
      const Box tile = pass.tiling.largest_region(result.across_tiles ? Extent::kWhole : Extent::kCore);
      if (machine_.revision >= 3) left_[result.array] = program_.arrays[result.array].box_in(tile).size;
    }
    for (const ArrayId id : with({group.steps.begin(), group.steps.end()}, {}).written) untouched_.erase(id);
    return pass;
  }

  Loop plan_loop(const Repeat& repeat, const Uses& later) {
    for (const ArrayId id : with(repeat.body, {}).written) untouched_.erase(id);
    Loop loop;
    loop.count = repeat.count;
    loop.until = repeat.until;
    loop.keeps_at_limit = repeat.keeps_at_limit;
    std::vector<Group> groups;
    const bool was_in_sweep = std::exchange(is_in_sweep_, true);
    for_each_step(repeat.body, [&](StepId id) {
      const Step& step = program_.steps[id];
      is_in_sweep_ = is_in_sweep_ && (!step.halo.empty() || step.as<GeneratedKernel>() != nullptr);
    });
    loop.body = plan(repeat.body, after_a_round(repeat, later), &groups);
    is_in_sweep_ = was_in_sweep;
    if (groups.size() < loop.body.size()) {
      loop.why_not_resident = "it holds another loop";
      return loop;
    }
    if (std::any_of(groups.begin(), groups.end(),
                    [&](const Group& group) { return was_interrupted(group) && interruption_.is_mid_round; })) {
      loop.why_not_resident = "it was interrupted in the middle of a round";
      return loop;
    }
    Group after;
    note_future(after, later);
    make_resident(program_, loop, groups, after, machine_);
    if (loop.residence) note_last_uses(loop.residence->leave, later);
    return loop;
  }

  const Program& program_;
  const Machine& machine_;
  const Interruption& interruption_;
  std::set<ArrayId> untouched_;
  Layouts left_;
  bool is_in_sweep_ = false;
};

Plan plan_by_its_revision(const Program& program, const Machine& machine, const Interruption& interruption) {
  Plan plan{machine, Planner(program, machine, interruption).plan(program.statements, {}), {}};
  assign_storage(program, plan);
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    if (program.arrays[id].spec.role != Role::kOutput) continue;
    const bool is_begun = interruption.tiling && interruption.stage == std::ssize(plan.stages) + static_cast<Index>(id);
    plan.saves[id] = build_save(program, id, is_begun ? *interruption.tiling : tiling_to_save(program, id, machine));
    size_pass(program, plan.saves[id], machine);
  }
  if (machine.is_gpu) even_out_pinned_blocks(plan);
  return plan;
}

}  // namespace

Plan make_plan(const Program& program, const Machine& machine, const Interruption& interruption) {
  try {
    return plan_by_its_revision(program, machine, interruption);
  } catch (const Error&) {
    if (!machine.is_gpu || machine.revision == 1) throw;
  }
  // The first rules cut a large sum only along its own dims, which is slow but needs less memory.
  Machine frugal = machine;
  frugal.revision = 1;
  return plan_by_its_revision(program, frugal, interruption);
}

void for_each_pass(const std::vector<Stage>& stages, const std::function<void(const Pass&, Index)>& visit,
                   Index rounds) {
  for (const Stage& stage : stages) {
    if (const auto* pass = std::get_if<Pass>(&stage)) {
      visit(*pass, rounds);
      continue;
    }
    const Loop& loop = std::get<Loop>(stage);
    if (loop.residence) visit(loop.residence->enter, rounds);
    for_each_pass(loop.body, visit, volume(Shape{rounds, loop.count}));
    if (loop.residence) visit(loop.residence->leave, rounds);
  }
}

}  // namespace ferry::detail
