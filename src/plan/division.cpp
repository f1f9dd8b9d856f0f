#include "plan/division.hpp"

#include "core/checked.hpp"
#include "plan/footprint.hpp"
#include "plan/pass_builder.hpp"
#include "plan/tile_search.hpp"
#include "plan/tile_space.hpp"

namespace ferry::detail {
namespace {

bool depends_on_tiles(const Program& program, const std::vector<StepId>& steps) {
  return has_fixed_order(program, steps) || rounds_by_shape(program, steps);
}

bool has_room_for_a_tile(const Program& program, const std::vector<Group>& one, const Machine& machine) {
  if (const std::optional<Tiling>& tiling = one[0].tiling)
    return footprint_of(program, build_pass(program, one[0], *tiling, machine), 1, machine).fits(machine);
  TileSpace space(program, one, one[0].cut, machine);
  return space.need(space.smallest(false)).fits(machine);
}

// How many of the steps see the tile's halo.
std::size_t count_before_the_core(const Program& program, const std::vector<StepId>& steps) {
  bool is_halo_stale = false;
  std::size_t count = 0;
  for (; count < steps.size() && !program.steps[steps[count]].needs_core(is_halo_stale); ++count)
    is_halo_stale = is_halo_stale || !program.steps[steps[count]].halo.empty();
  return count;
}

}  // namespace

std::vector<Group> divide_to_fit(const Program& program, std::vector<Group>& one, const Surroundings& surroundings,
                                 const Machine& machine, const std::vector<StepId>& part) {
  Group& whole = one[0];
  const std::vector<StepId>& steps = whole.steps;
  if (!machine.is_gpu || steps.size() == 1) return {};
  if (!whole.tiling && depends_on_tiles(program, steps))
    whole.tiling = nominal_tiling(program, one, whole.cut, machine.nominal);
  const bool holds_the_part = !part.empty() && part.size() < steps.size() && !std::ranges::search(steps, part).empty();
  if (!holds_the_part && has_room_for_a_tile(program, one, machine)) return {};

  // A library must be given the lengths that it would have had, with the halo or without it.
  const std::size_t with_halo = whole.tiling && whole.tiling->has_halo() ? count_before_the_core(program, steps) : 0;
  const bool parts_at_the_core = with_halo > 0 && with_halo < steps.size();
  const auto middle = steps.begin() + static_cast<Index>(parts_at_the_core ? with_halo : steps.size() / 2);
  std::vector<Group> parts;
  const auto add = [&](const std::vector<StepId>& half, bool is_on_the_core, std::string why_it_ends) {
    if (depends_on_tiles(program, half)) {
      Tiling& tiling = parts.emplace_back(Group{half, whole.cut}).tiling.emplace(checked(whole.tiling));
      for (Tiling::Axis& axis : tiling.axes) axis.halo = is_on_the_core ? 0 : axis.halo;
    } else {
      std::ranges::move(form_narrow_groups(program, half, surroundings), std::back_inserter(parts));
    }
    parts.back().why_it_ends = std::move(why_it_ends);
  };
  add({steps.begin(), middle}, false,
      fmt::format("a tile would not fit in the memory that is free with {} too", program.steps[*middle].label));
  add({middle, steps.end()}, parts_at_the_core, whole.why_it_ends);
  return parts;
}

}  // namespace ferry::detail
