#include "plan/resident.hpp"

#include "plan/axes.hpp"
#include "plan/footprint.hpp"
#include "plan/gpu_buffers.hpp"
#include "plan/pass_builder.hpp"
#include "plan/tile_search.hpp"
#include "plan/tile_space.hpp"

namespace ferry::detail {
namespace {

/// The groups of a loop that can be cut, and the cut that they have in common.
struct CutGroups {
  std::vector<Group> groups;
  Cut cut;
};

CutGroups cut_groups_of(const Program& program, const std::vector<Group>& groups) {
  CutGroups all;
  CommonCut common(program);
  for (const Group& group : groups) {
    if (group.cut.dims.empty()) continue;
    all.groups.push_back(group);
    for (const StepId id : group.steps) common.add(id);
  }
  all.cut = common.cut();
  for (const Group& group : all.groups)
    std::erase_if(all.cut.dims, [&](DimId dim) { return !group.cut.dims.contains(dim); });
  if (!all.groups.empty() && all.cut.dims.empty()) fail("its steps have no cut in common");
  return all;
}

Tiling free_loop_tiling(const Program& program, const std::vector<Group>& groups, const Machine& machine) {
  const CutGroups all = cut_groups_of(program, groups);
  return all.groups.empty() ? Tiling{} : choose_tiling(program, all.groups, all.cut, machine, true);
}

// Halos travel while a rank computes the tiles that no other needs, so it must have some that wait for a worker. Each
// further tile computes its halo again, which is worth less to a rank that has an interior already.
Tiling with_an_interior(const Program& program, const std::vector<Group>& groups, const Tiling& tiling,
                        const Machine& machine) {
  constexpr Index kEdges = 2;
  constexpr Index kHalosInAShortTile = 8;
  constexpr Index kHalosInALongTile = 32;
  if (machine.ranks == 1 || tiling.axes.size() != 1 || !tiling.has_halo()) return tiling;
  const CutGroups all = cut_groups_of(program, groups);
  const std::vector<AxisRules> rules = axis_rules(program, all.groups, all.cut);
  const AxisRules& axis = *std::ranges::find(rules, tiling.axes[0].dim, &AxisRules::dim);
  const Index now = ceil_div(tiling.count(), machine.ranks);
  const Index at_once = machine.is_gpu ? kEdges : std::max<Index>(kEdges, machine.workers);
  for (const Index wanted : {2 * at_once, 2 * kEdges}) {
    const Index even = ceil_div(axis.size, wanted * machine.ranks);
    const Index length = round_up(even, even % axis.grain == 0 || even > wanted * axis.grain ? axis.grain : axis.unit);
    const Index halos = now > kEdges || wanted > 2 * kEdges ? kHalosInALongTile : kHalosInAShortTile;
    if (!axis.fixed && now < wanted && length < tiling.axes[0].length &&
        length >= std::max(halos * axis.halo, axis.least))
      return make_tiling(program, all.cut, {axis}, {length});
  }
  return tiling;
}

// A library's pass takes the loop's tiles whether or not they stay, so a rank must be able to load them too.
void require_room_for_libraries(const Program& program, const std::vector<Group>& groups, const Tiling& tiling,
                                const NominalMachine& nominal) {
  Machine machine = reference_machine(nominal);
  machine.device_bytes = std::max(machine.device_bytes, buffer_share(nominal.card_bytes()));
  for (const Group& group : groups) {
    if (!rounds_by_shape(program, group.steps)) continue;
    Pass pass = build_pass(program, group, tiling, machine);
    check_calls(program, pass);
    size_pass(program, pass, machine);
    if (!pass.memory.fits(machine)) fail("its steps' tiles in common are too large for a library's call");
  }
}

bool is_on(const Tiling& tiling, const Group& group) { return tiling.axes.empty() || !group.cut.dims.empty(); }

ResidentSet arrays_to_keep(const Program& program, const std::vector<Group>& groups, const Tiling& tiling) {
  ResidentSet kept;
  std::set<ArrayId> barred;
  for (const Group& group : groups) {
    std::set<ArrayId> temporaries;
    for (const StepId id : group.steps) {
      const Step& step = program.steps[id];
      for (const ArrayId array : step.tiled) {
        if (!is_on(tiling, group)) kept.mirrored.insert(array);
        if (step.reduce.contains(array) || (!is_on(tiling, group) && step.writes.contains(array))) barred.insert(array);
        const bool is_temporary = step.covers.contains(array) && !group.read_later.contains(array);
        if (is_temporary) temporaries.insert(array);
        if (is_on(tiling, group) && !temporaries.contains(array) &&
            tiling.axes_of(program.arrays[array]) == tiling.axes.size())
          kept.arrays.insert(array);
      }
      kept.mirrored.insert(step.whole.begin(), step.whole.end());
      kept.mirrored.insert(step.gathered.begin(), step.gathered.end());
      kept.mirrored.insert(step.scalars.begin(), step.scalars.end());
    }
  }
  std::erase_if(kept.arrays, [&](ArrayId array) { return barred.contains(array) || program.arrays[array].view; });
  return kept;
}

Footprint resident_bytes(const Program& program, const Residence& residence, const Machine& machine) {
  const Tiling& tiling = residence.tiling;
  const Index tiles = ceil_div(tiling.count(), machine.ranks);
  Footprint total;
  for (const Slot& slot : residence.enter.slots) {
    const Array& array = program.arrays[slot.array];
    total.add(machine.is_gpu ? Footprint{0, slot.bytes} : Footprint{slot.bytes, 0}, tiles);
    // Halos on their way to and from other ranks. Along one axis only the tiles at the ends of a share have any.
    const std::size_t halo = slot.bytes - array.bytes_in(tiling.largest_region(Extent::kCore));
    const Index outer =
        tiling.axes.size() == 1 ? std::min(tiles, ceil_div(tiling.axes[0].halo, tiling.axes[0].length)) : tiles;
    if (machine.ranks > 1) total.add({2 * halo, machine.is_gpu ? 2 * halo : 0}, outer);
  }
  return total;
}

// It fails, with the reason, and leaves the loop as it is, if the tiles cannot stay.
void reside_in(const Tiling& tiling, const Program& program, Loop& loop, const std::vector<Group>& groups,
               const Group& after, const Machine& machine) {
  Residence residence;
  residence.tiling = tiling;
  ResidentSet kept = arrays_to_keep(program, groups, residence.tiling);
  if (loop.until) kept.mirrored.insert(*loop.until);
  residence.arrays = kept.arrays;
  std::vector<Stage> body = loop.body;
  std::set<ArrayId> written;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    Pass& pass = std::get<Pass>(body[i]);
    if (is_on(residence.tiling, groups[i])) {
      pass = build_pass(program, groups[i], residence.tiling, machine, kept);
      check_calls(program, pass);
      size_pass(program, pass, machine);
    }
    residence.memory.add(pass.memory);
    residence.with_halos.insert(pass.stale_halos.begin(), pass.stale_halos.end());
    for (const StepId id : pass.steps) {
      const auto& writes = program.steps[id].writes;
      std::copy_if(writes.begin(), writes.end(), std::inserter(written, written.end()),
                   [&](ArrayId a) { return kept.arrays.contains(a); });
    }
  }
  residence.enter = build_entry(program, residence.tiling, kept);
  residence.leave = build_exit(program, after, residence.tiling, written);
  Group all;
  all.read_later = written;
  residence.snapshot = build_exit(program, all, residence.tiling, written);
  for (Result& result : residence.snapshot.results) result.storages = {Storage::kScratch};
  residence.snapshot.workers = 1;
  if (machine.is_gpu) choose_gpu_buffers(program, residence.snapshot, machine);
  size_pass(program, residence.enter, machine);
  size_pass(program, residence.leave, machine);
  // Those two run before the others have their buffers, and after.
  residence.memory.host = std::max({residence.memory.host, residence.enter.memory.host, residence.leave.memory.host});
  residence.memory.add(resident_bytes(program, residence, machine));
  if (!residence.memory.fits(machine)) {
    fail("each rank would need {}", format_bytes(std::max(residence.memory.host, residence.memory.device)));
  }
  loop.body = std::move(body);
  loop.residence = std::move(residence);
}

}  // namespace

std::optional<Tiling> fixed_loop_tiling(const Program& program, const Loop& loop, const std::vector<Group>& groups,
                                        const NominalMachine& nominal) {
  const auto pass_of = [&](std::size_t i) -> const Pass& { return std::get<Pass>(loop.body[i]); };
  std::vector<std::size_t> fixed;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (pass_of(i).has_fixed_tiles && !groups[i].cut.dims.empty()) fixed.push_back(i);
  }
  if (fixed.empty()) return std::nullopt;
  const CutGroups all = cut_groups_of(program, groups);
  // A floating-point sum keeps the tiles that it would have without the loop.
  const Tiling* of_sums = nullptr;
  for (const std::size_t i : fixed) {
    if (!pass_of(i).fixed_order) continue;
    const Tiling& own = pass_of(i).tiling;
    const auto is_alike = [](const Tiling::Axis& a, const Tiling::Axis& b) {
      return a.dim == b.dim && a.length == b.length;
    };
    if (of_sums != nullptr && !std::ranges::equal(own.axes, of_sums->axes, is_alike))
      fail("its floating-point sums are cut in different ways");
    of_sums = &own;
  }
  Tiling tiling = of_sums != nullptr ? adopt_tiling(program, all.groups, all.cut, *of_sums)
                                     : nominal_tiling(program, all.groups, all.cut, nominal, true);
  require_room_for_libraries(program, all.groups, tiling, nominal);
  return tiling;
}

void make_resident(const Program& program, Loop& loop, const std::vector<Group>& groups, const Group& after,
                   const std::optional<Tiling>& fixed, const Machine& machine) {
  try {
    const Tiling tiling = fixed ? *fixed : free_loop_tiling(program, groups, machine);
    const Tiling finer = fixed ? tiling : with_an_interior(program, groups, tiling, machine);
    try {
      reside_in(finer, program, loop, groups, after, machine);
    } catch (const Error&) {
      if (finer == tiling) throw;
      reside_in(tiling, program, loop, groups, after, machine);  // It has less halo to hold.
    }
  } catch (const Error& error) {
    loop.why_not_resident = error.message();
  }
}

}  // namespace ferry::detail
