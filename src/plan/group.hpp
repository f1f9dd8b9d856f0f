// Which steps share a pass, and along which dims it may be cut. Both can change bits, so they see the nominal machine.
#pragma once

#include "plan/cut.hpp"
#include "plan/liveness.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// Steps that one tile can go through without leaving the device.
struct Group {
  std::vector<StepId> steps;
  Cut cut;
  std::string why_it_ends;

  // What the rest of the job means for the arrays that it uses.
  std::set<ArrayId> untouched;   ///< Those that still have their first contents.
  Layouts left;                  ///< Of the others, as far as it is known.
  std::set<ArrayId> read_later;  ///< Those whose contents after it are used.
  std::set<ArrayId> final;       ///< Outputs that nothing changes after it.
  bool is_in_sweep = false;  ///< Whether it is in a loop of stencils and formulas, which do little with each element.

  std::optional<Tiling> tiling;  ///< Its nominal one, or that of a group which it was divided from.
};

/// What is around a run of steps.
struct Surroundings {
  const NominalMachine& nominal;
  const Liveness& liveness;
  const std::vector<bool>& is_written;  ///< For each array, whether it may have been before the run.
  bool is_loop_body = false;            ///< Whether the run is all of one.
};

/// Cuts a run of steps into groups, each as long as it can be while that pays. Small steps may change places
/// with others that they have nothing to do with.
std::vector<Group> form_groups(const Program& program, const std::vector<StepId>& steps,
                               const Surroundings& surroundings);
/// The same in the steps' own order, and with no tile made larger to save a pass.
std::vector<Group> form_narrow_groups(const Program& program, const std::vector<StepId>& steps,
                                      const Surroundings& surroundings);

/// Tells the group which of its arrays are read later, and which are final.
void note_futures(const Program& program, const Futures& futures, Group& group);

/// Whether one of the steps sees the total of an earlier one.
bool uses_own_totals(const Program& program, const std::vector<StepId>& steps);
/// Whether the steps have a floating-point sum.
bool has_fixed_order(const Program& program, const std::vector<StepId>& steps);
/// Whether they call a library whose bits depend on the lengths of a tile.
bool rounds_by_shape(const Program& program, const std::vector<StepId>& steps);

}  // namespace ferry::detail
