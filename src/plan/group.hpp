// Which steps share a pass, and along which dims it may be cut. Both can change bits, so they see the nominal machine.
#pragma once

#include "plan/cut.hpp"
#include "plan/plan.hpp"

namespace ferry::detail {

/// Consecutive steps that one tile can go through without leaving the device.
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
};

/// Cuts a run of steps into groups, each as long as it can be while that pays.
std::vector<Group> form_groups(const Program& program, const std::vector<StepId>& steps, const NominalMachine& nominal);

/// Whether the steps have a floating-point sum.
bool has_fixed_order(const Program& program, const std::vector<StepId>& steps);
/// Whether they call a library whose bits depend on the lengths of a tile.
bool rounds_by_shape(const Program& program, const std::vector<StepId>& steps);

}  // namespace ferry::detail
