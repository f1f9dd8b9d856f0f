#include "plan/plan.hpp"

#include "plan/card_ways.hpp"
#include "plan/division.hpp"
#include "plan/footprint.hpp"
#include "plan/gpu_buffers.hpp"
#include "plan/liveness.hpp"
#include "plan/narrow_plan.hpp"
#include "plan/pass_builder.hpp"
#include "plan/read_ahead.hpp"
#include "plan/resident.hpp"
#include "plan/storage.hpp"
#include "plan/tile_search.hpp"

namespace ferry::detail {
namespace {

/// Goes through a program once, in order. What it does for a pass depends on that pass's own steps and arrays alone.
class Planner {
 public:
  Planner(const Program& program, const Machine& machine, const Interruption& interruption, decltype(&form_groups) form)
      : program_(program),
        machine_(machine),
        interruption_(interruption),
        form_(form),
        liveness_(program),
        is_written_(program.arrays.size()),
        left_(program.arrays.size()) {
    for (const ArrayId id : program.segment.inherited) is_written_[id] = true;
  }

  // A loop asks for the `groups` of its body.
  std::vector<Stage> plan(const std::vector<Statement>& statements, std::vector<Group>* groups = nullptr) {
    std::vector<Stage> stages;
    for (auto at = statements.begin(); at != statements.end();) {
      if (const auto* repeat = std::get_if<Repeat>(&*at)) {
        stages.emplace_back(plan_loop(*repeat));
        ++at;
        continue;
      }
      std::vector<StepId> steps;
      for (; at != statements.end() && std::holds_alternative<StepId>(*at); ++at)
        steps.push_back(std::get<StepId>(*at));
      const bool is_loop_body = groups != nullptr && steps.size() == statements.size();
      const Surroundings surroundings{machine_.nominal, liveness_, is_written_, is_loop_body};
      std::vector<Group> formed = form_(program_, steps, surroundings);
      std::vector<StepId> order;
      for (const Group& group : formed) order.insert(order.end(), group.steps.begin(), group.steps.end());
      liveness_.reorder(steps, order);
      if (at != statements.end()) formed.back().why_it_ends = "a loop follows";
      if (stages.empty()) stages.reserve(formed.size());
      plan_groups(std::move(formed), surroundings, stages, groups);
    }
    return stages;
  }

 private:
  void plan_groups(std::vector<Group> formed, const Surroundings& surroundings, std::vector<Stage>& stages,
                   std::vector<Group>* planned, std::optional<StepId> part_of = std::nullopt) {
    std::vector<Group> one(1);
    for (Group& group : formed) {
      one[0] = std::move(group);
      const Futures futures = liveness_.after(one[0].steps);
      note_arrays(one[0], futures);
      std::vector<Group> parts;
      if (!surroundings.is_loop_body) parts = divide_to_fit(program_, one, surroundings, machine_, interruption_.part);
      if (!parts.empty()) {
        plan_groups(std::move(parts), surroundings, stages, planned, part_of.value_or(one[0].steps.front()));
        continue;
      }
      std::get<Pass>(stages.emplace_back(plan_pass(one, futures))).part_of = part_of;
      if (planned != nullptr) planned->push_back(std::move(one[0]));
    }
  }

  void note_arrays(Group& group, const Futures& futures) const {
    note_futures(program_, futures, group);
    for (const auto& entry : futures) {
      const ArrayId id = entry.first;
      if (!is_written_[id]) group.untouched.insert(group.untouched.end(), id);
      if (const std::optional<Shape>& tile = left_[id]) group.left.emplace_hint(group.left.end(), id, *tile);
    }
    group.is_in_sweep = is_in_sweep_;
  }

  static void add_unwanted(std::set<ArrayId>& arrays, const Futures& futures) {
    for (const auto& [id, future] : futures) future.is_read ? void(arrays.erase(id)) : void(arrays.insert(id));
  }

  // Null unless some of the group's tiles are done.
  [[nodiscard]] const Tiling* begun_tiling(const Group& group) const {
    return interruption_.first_step == group.steps.front() && interruption_.tiling ? &*interruption_.tiling : nullptr;
  }

  [[nodiscard]] Tiling tiling_for(const std::vector<Group>& one) const {
    if (const Tiling* begun = begun_tiling(one[0])) return *begun;
    const auto recorded = interruption_.sums.find(one[0].steps.front());
    if (recorded != interruption_.sums.end()) return adopt_tiling(program_, one, one[0].cut, recorded->second);
    const std::optional<Tiling>& known = one[0].tiling;
    return known ? *known : choose_tiling(program_, one, one[0].cut, machine_);
  }

  // Whatever the card has to spare holds arrays that several tiles want. That changes no tile and no bit.
  [[nodiscard]] Pass sized_pass(const Group& group, const Tiling& tiling) const {
    Pass pass = build_pass(program_, group, tiling, machine_);
    if (pass.has_fixed_tiles && begun_tiling(group) == nullptr) require_room(program_, group, pass, machine_);
    size_pass(program_, pass, machine_);
    if (!machine_.is_gpu || tiling.axes.size() < 2) return pass;
    const int enough = std::min(pass.workers, kWorkersToFeedAGpu);
    const std::size_t used = footprint_of(program_, pass, enough, machine_).device;
    if (used >= machine_.device_bytes) return pass;
    Pass sharing = build_pass(program_, group, tiling, machine_, {}, machine_.device_bytes - used);
    size_pass(program_, sharing, machine_);
    return sharing.workers >= enough && sharing.memory.fits(machine_) ? sharing : pass;
  }

  Pass plan_pass(const std::vector<Group>& one, const Futures& futures) {
    const Group& group = one[0];
    Pass pass = sized_pass(group, tiling_for(one));
    pass.last_use = std::exchange(unwanted_, {});
    add_unwanted(pass.last_use, futures);
    const Region core = pass.tiling.largest_region(Extent::kCore);
    for (const Result& result : pass.results) {
      const Array& array = program_.arrays[result.array];
      left_[result.array] = result.across_tiles ? array.shape : array.box_in(core).size;
    }
    for (const StepId id : group.steps) note_writes(id);
    return pass;
  }

  void note_writes(StepId id) {
    for (const ArrayId array : program_.steps[id].writes) is_written_[array] = true;
  }

  Loop plan_loop(const Repeat& repeat) {
    const Liveness::AroundLoop& futures = liveness_.around(repeat);
    std::set<ArrayId> unwanted_after = unwanted_;
    add_unwanted(unwanted_after, futures.after);
    add_unwanted(unwanted_, futures.before);

    Loop loop{.count = repeat.count, .until = repeat.until, .keeps_at_limit = repeat.keeps_at_limit};
    const bool was_in_sweep = std::exchange(is_in_sweep_, true);
    for_each_step(repeat.body, [&](StepId id) {
      const Step& step = program_.steps[id];
      is_in_sweep_ = is_in_sweep_ && (!step.halo.empty() || step.as<GeneratedKernel>() != nullptr);
      note_writes(id);
    });
    std::vector<Group> groups;
    loop.body = plan(repeat.body, &groups);
    is_in_sweep_ = was_in_sweep;

    Group after;
    note_futures(program_, futures.after, after);
    try_residence(loop, groups, after);
    unwanted_.clear();
    (loop.residence ? loop.residence->leave.last_use : unwanted_) = std::move(unwanted_after);
    return loop;
  }

  void try_residence(Loop& loop, const std::vector<Group>& groups, const Group& after) const {
    if (groups.size() < loop.body.size()) {
      loop.why_not_resident = "it holds another loop";
      return;
    }
    std::optional<Tiling> fixed;
    try {
      fixed = fixed_loop_tiling(program_, loop, groups, machine_.nominal);
    } catch (const Error& error) {
      loop.why_not_resident = error.message();
      return;
    }
    // A library gets the loop's tiles also if they cannot stay, so that its bits do not depend on that.
    for (std::size_t i = 0; fixed && i < groups.size(); ++i) {
      if (!rounds_by_shape(program_, groups[i].steps) || groups[i].cut.dims.empty() ||
          begun_tiling(groups[i]) != nullptr)
        continue;
      Pass& pass = std::get<Pass>(loop.body[i]);
      std::set<ArrayId> last_use = std::move(pass.last_use);
      pass = sized_pass(groups[i], *fixed);
      pass.last_use = std::move(last_use);
    }
    const auto was_interrupted = [&](const Group& group) { return interruption_.first_step == group.steps.front(); };
    if (interruption_.is_mid_round && std::ranges::any_of(groups, was_interrupted)) {
      loop.why_not_resident = "it was interrupted in the middle of a round";
    } else {
      make_resident(program_, loop, groups, after, fixed, machine_);
    }
  }

  const Program& program_;
  const Machine& machine_;
  const Interruption& interruption_;
  decltype(&form_groups) form_;
  Liveness liveness_;
  std::vector<bool> is_written_;
  std::vector<std::optional<Shape>> left_;  // The tiles in which each array was last stored.
  std::set<ArrayId> unwanted_;              // Arrays that died where a loop began or ended. The next pass frees them.
  bool is_in_sweep_ = false;
};

Plan plan_with(decltype(&form_groups) form, const Program& program, const Machine& machine,
               const Interruption& interruption, const CardContents& on_card) {
  Plan plan{machine, Planner(program, machine, interruption, form).plan(program.statements), {}};
  offer_work_to_card(program, plan);
  assign_storage(program, plan, program.segment.is_first ? CardContents{} : on_card);
  return_views_to_host(program, plan);
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    if (program.arrays[id].spec.role != Role::kOutput || !program.segment.is_last) continue;
    const bool is_begun = interruption.stage == std::ssize(plan.stages) + static_cast<Index>(id);
    Pass& save = plan.saves[id] = build_save(
        program, id,
        is_begun && interruption.tiling ? *interruption.tiling : tiling_to_save(program, id, machine.nominal));
    size_pass(program, save, machine);
  }
  plan_read_ahead(program, plan, interruption.first_step.has_value());
  return plan;
}

}  // namespace

Machine reference_machine(const NominalMachine& nominal) {
  return {.nominal = nominal,
          .workers = MemoryBudget::kFewestWorkers,
          .host_bytes = nominal.budget.bytes(),
          .device_bytes = nominal.budget.device_bytes()};
}

Plan make_plan(const Program& program, const Machine& machine, const Interruption& interruption,
               const CardContents& on_card) {
  return plan_with(form_groups, program, machine, interruption, on_card);
}

Plan make_narrow_plan(const Program& program, const Machine& machine) {
  return plan_with(form_narrow_groups, program, machine, {}, {});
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
