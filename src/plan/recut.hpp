// An input or an output whose layout crosses the cut that the steps need can go through memory or scratch, in a pass
// that is cut to suit its file.
#pragma once

#include "cost/nominal.hpp"
#include "program/program.hpp"

namespace ferry::detail {

/// Adds a step that copies each array for which the estimate of the whole job is then clearly lower. That can change
/// the tiles of sums, so it sees the nominal machine.
void recut(Program& program, const NominalMachine& nominal);

}  // namespace ferry::detail
