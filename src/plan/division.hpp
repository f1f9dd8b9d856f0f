// Passes are formed for a model of GPU. A rank that shares its card may have no room for a tile of one, and then runs
// its steps in several passes. That changes no bit, since a step whose rounding depends on its tiles keeps them.
#pragma once

#include "plan/group.hpp"

namespace ferry::detail {

/// The groups to run in place of the one in `one`, or none if a rank has room for a tile of it. They may need dividing
/// in turn. If its tiles can change bits, this gives it its `tiling`. A group that has more than the steps in
/// `part` is divided whatever the room, since an earlier run has stopped there.
std::vector<Group> divide_to_fit(const Program& program, std::vector<Group>& one, const Surroundings& surroundings,
                                 const Machine& machine, const std::vector<StepId>& part);

}  // namespace ferry::detail
