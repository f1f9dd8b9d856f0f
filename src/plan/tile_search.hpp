// Choosing a tile's shape: candidates, then those that fit, then the estimate.
#pragma once

#include "plan/group.hpp"

namespace ferry::detail {

/// The tiling for one group, or for all groups of a resident loop. Refuses if none can run. If the tiles can change
/// bits it is the nominal tiling, for which the machine may have no room.
Tiling choose_tiling(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Machine& machine,
                     bool is_resident = false);

/// The tiling for the reference machine.
Tiling nominal_tiling(const Program& program, const std::vector<Group>& groups, const Cut& cut,
                      const NominalMachine& nominal, bool is_resident = false);

/// The estimate for one group with that tiling, to compare cuts by. It is infinite if there is no such tiling, or if
/// its tile exceeds the budget.
double nominal_seconds(const Program& program, const std::vector<Group>& one, const NominalMachine& nominal);

/// Refuses a pass with a nominal tiling if the machine cannot hold one of its tiles.
void require_room(const Program& program, const Group& group, const Pass& pass, const Machine& machine);

/// For a step of a formula whose arrays are on the device already: as few tiles as its kernel can count in.
Tiling fewest_tiles(const Program& program, StepId step);

/// `tiling`, with the halos and followers that the groups need under `cut`.
Tiling adopt_tiling(const Program& program, const std::vector<Group>& groups, const Cut& cut, const Tiling& tiling);

}  // namespace ferry::detail
