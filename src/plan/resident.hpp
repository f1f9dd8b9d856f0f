#pragma once

#include "plan/group.hpp"

namespace ferry::detail {

/// The tiles that all passes of a loop without inner loops must have to be resident, if tiles can change its bits.
/// It fails, with the reason, if there are none that suit them all.
std::optional<Tiling> fixed_loop_tiling(const Program& program, const Loop& loop, const std::vector<Group>& groups,
                                        const NominalMachine& nominal);

/// Replans a loop without inner loops so that its tiles stay on their devices. `groups` are those of its passes, and
/// `after` says what is needed once it has ended. If that cannot be done, it notes why and leaves the passes as they
/// are.
void make_resident(const Program& program, Loop& loop, const std::vector<Group>& groups, const Group& after,
                   const std::optional<Tiling>& fixed, const Machine& machine);

}  // namespace ferry::detail
